package policy

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/reins/reins/internal/textfile"
	"github.com/reins/reins/rego"
)

// sourceFile is one Rego file.
type sourceFile struct {
	Name    string `json:"name"`
	Builtin bool   `json:"builtin,omitempty"`
	Source  string `json:"source"`
	// roots are the configured paths that lead to the file.
	roots []string
}

// disk is the file system with paths as the user writes them, which os.DirFS
// does not allow.
type disk struct{ dir string }

func (d disk) Open(name string) (fs.File, error) {
	if name = filepath.FromSlash(name); !filepath.IsAbs(name) {
		name = filepath.Join(d.dir, name)
	}
	return os.Open(name)
}

func readSources(c Config) ([]sourceFile, error) {
	builtin := walker{fsys: rego.Files}
	if err := builtin.walk("reins", ""); err != nil {
		return nil, err
	}
	for i, f := range builtin.files {
		builtin.files[i] = sourceFile{Name: "builtin/" + path.Base(f.Name), Builtin: true, Source: f.Source}
	}

	own := walker{fsys: c.FS}
	if c.FS == nil {
		own.fsys = disk{c.Dir}
	}
	for _, root := range c.Paths {
		name := path.Clean(filepath.ToSlash(root))
		err := own.walk(name, root)
		if missing, ok := errors.AsType[*fs.PathError](err); ok {
			next := "make it readable, or move it out of the policy's folders"
			if _, err := fs.Stat(own.fsys, name); errors.Is(err, fs.ErrNotExist) {
				next = "create it with a rule in it, or correct policy.paths"
			}
			err = fmt.Errorf("policy path %s: cannot read %s: %w; %s", root, missing.Path, missing.Err, next)
		}
		if err != nil {
			return nil, err
		}
	}
	return append(builtin.files, own.files...), nil
}

// walker collects Rego files. Unlike fs.WalkDir it follows links, since a linked
// folder that was passed over would be rules that silently do not apply.
type walker struct {
	fsys  fs.FS
	files []sourceFile
	// infos is parallel to files; above holds the folders being walked.
	infos, above []fs.FileInfo
}

func (w *walker) walk(name, root string) error {
	info, err := fs.Stat(w.fsys, name)
	if err != nil {
		return err
	}
	same := func(other fs.FileInfo) bool { return os.SameFile(info, other) }
	if !info.IsDir() {
		if lower := strings.ToLower(name); !strings.HasSuffix(lower, ".rego") || strings.HasSuffix(lower, "_test.rego") {
			return nil
		}
		for i := range w.files {
			if w.files[i].Name == name || same(w.infos[i]) {
				w.files[i].roots = append(w.files[i].roots, root)
				return nil
			}
		}
		return w.read(name, root, info)
	}
	if slices.ContainsFunc(w.above, same) {
		return nil
	}
	w.above = append(w.above, info)
	defer func() { w.above = w.above[:len(w.above)-1] }()
	entries, err := fs.ReadDir(w.fsys, name)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), ".") {
			if err := w.walk(path.Join(name, entry.Name()), root); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *walker) read(name, root string, info fs.FileInfo) error {
	data, err := fs.ReadFile(w.fsys, name)
	if err != nil {
		return err
	}
	if data, err = textfile.Decode(data); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	w.files = append(w.files, sourceFile{Name: name, Source: string(data), roots: []string{root}})
	w.infos = append(w.infos, info)
	return nil
}
