package regofile

import (
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
)

// walker visits files. Unlike fs.WalkDir it follows links, since a linked folder that
// was passed over would be rules that silently do not apply.
type walker struct {
	fsys   fs.FS
	visit  func(name string, info fs.FileInfo) error
	hidden bool
	// above holds the folders being walked.
	above []fs.FileInfo
}

func (w walker) walk(name string) error {
	info, err := fs.Stat(w.fsys, name)
	if err != nil {
		return err
	}
	if !info.IsDir() {
		return w.visit(name, info)
	}
	if slices.ContainsFunc(w.above, func(other fs.FileInfo) bool { return os.SameFile(info, other) }) {
		return nil
	}
	w.above = append(w.above, info)
	entries, err := fs.ReadDir(w.fsys, name)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if w.hidden || !strings.HasPrefix(entry.Name(), ".") {
			if err := w.walk(path.Join(name, entry.Name())); err != nil {
				return err
			}
		}
	}
	return nil
}
