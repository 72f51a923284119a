// Package workspace offers tools that work on the files in one folder.
//
// [New] returns read_file, list_files and search_files, and on request
// write_file, edit_file and shell.
//
// Rules judge a call by the text of its path argument, so the file tools accept
// one spelling of each path: clean, relative to the root, in the letter case
// that is stored, and through no symbolic link. Any other is refused with the
// spelling to use.
//
// The shell is not a sandbox: neither the root nor [Config.Protect] binds it.
package workspace

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/reins/reins/tool"
)

// Config describes a workspace.
type Config struct {
	// Root is the folder that the file tools cannot leave, and in which the
	// shell starts. Empty means the current one.
	Root string
	// Write adds write_file and edit_file, which never write in a .git folder.
	Write bool
	// Shell adds shell.
	Shell bool
	// ShellTimeout is the timeout in the shell's spec. Zero means two minutes.
	ShellTimeout time.Duration
	// Protect lists files and folders that the file tools cannot read, list,
	// search, create or change. They need not exist. A relative path starts
	// at Root.
	Protect []string
	// HideEnv names variables that the shell must not inherit, besides model
	// API keys and the credentials of Reins.
	HideEnv []string
}

// New returns the tools of the workspace that c describes. They hold nothing
// open between calls, and are safe for concurrent use.
func New(c Config) ([]tool.Tool, error) {
	w, err := newWorkspace(c)
	if err != nil {
		return nil, fmt.Errorf("workspace: %w", err)
	}
	tools := []tool.Tool{
		tool.Func(readSpec, w.read),
		tool.Func(listSpec, w.list),
		tool.Func(searchSpec, w.search),
	}
	if c.Write {
		tools = append(tools, tool.Func(writeSpec, w.write), tool.Func(editSpec, w.edit))
	}
	if c.Shell {
		shell, err := newShell(w.root, c)
		if err != nil {
			return nil, fmt.Errorf("workspace: %w", err)
		}
		tools = append(tools, shell)
	}
	return tools, nil
}

type workspace struct {
	root    string   // absolute and free of links
	protect []string // absolute
	// writing keeps one run's edit from undoing another's.
	writing sync.Mutex
}

func newWorkspace(c Config) (*workspace, error) {
	root, err := filepath.Abs(c.Root)
	if err != nil {
		return nil, err
	}
	if info, err := os.Stat(root); err != nil || !info.IsDir() {
		return nil, fmt.Errorf("the root %s is not a folder; create it, or choose another", root)
	}
	if root, err = filepath.EvalSymlinks(root); err != nil {
		return nil, err
	}
	w := &workspace{root: root}
	for _, path := range c.Protect {
		if path == "" {
			return nil, errors.New("a protected path is empty; leave it out")
		}
		if !filepath.IsAbs(path) {
			path = filepath.Join(root, path)
		}
		g, err := newGuard(context.Background(), []string{path})
		if err != nil {
			return nil, fmt.Errorf("protecting %s: %w", path, err)
		}
		if g.covers(root) {
			return nil, fmt.Errorf("protecting %s would hide the whole root %s; keep what is protected in a folder of its own", path, root)
		}
		w.protect = append(w.protect, path)
	}
	return w, nil
}

// hostPath turns a clean workspace path into an absolute one.
func (w *workspace) hostPath(path string) string {
	return filepath.Join(w.root, filepath.FromSlash(path))
}
