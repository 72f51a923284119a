package regofile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/bundle"

	"github.com/reins/reins/internal/textfile"
)

const (
	manifestFile   = ".manifest"
	signaturesFile = ".signatures.json"
	// maxBundleBytes bounds a bundle's unpacked files together.
	maxBundleBytes = 64 << 20
)

// member is a file of a bundle. It is read once, so what is verified is what is
// loaded.
type member struct {
	name string
	data []byte
}

func isTarball(name string) bool {
	name = strings.ToLower(name)
	return strings.HasSuffix(name, ".tar.gz") || strings.HasSuffix(name, ".tgz")
}

func isBundle(fsys fs.FS, name string) bool {
	return isTarball(name) || has(fsys, name, manifestFile) || has(fsys, name, signaturesFile)
}

func has(fsys fs.FS, folder, name string) bool {
	_, err := fs.Stat(fsys, path.Join(folder, name))
	return err == nil
}

func (r *reader) readBundle(name, root string) error {
	unpack := folderMembers
	if isTarball(name) {
		unpack = tarballMembers
	}
	members, err := unpack(r.FS, name)
	if err != nil {
		return err
	}
	if err := verify(members, r.key); err != nil {
		return err
	}
	var rest []member
	for _, m := range members {
		full := path.Join(name, m.name)
		if !strings.HasSuffix(strings.ToLower(m.name), ".rego") {
			rest = append(rest, m)
		} else if r.wants(full) && !r.known(full, root, nil) {
			source, err := textfile.Decode(m.data)
			if err != nil {
				return fmt.Errorf("%s: %w", m.name, err)
			}
			r.add(full, root, source, nil)
		}
	}
	b, err := bundle.NewCustomReader(&memberLoader{members: rest}).WithSkipBundleVerification(true).Read()
	switch {
	case err != nil:
		return err
	case b.Type() == bundle.DeltaBundleType:
		return errors.New("it is a delta bundle; give the whole one")
	case len(b.WasmModules)+len(b.PlanModules) > 0:
		return errors.New(`it is compiled, and Reins reads only Rego; build it without "--target"`)
	}
	return r.addData(b.Data)
}

func (r *reader) addData(data map[string]any) error {
	for _, key := range slices.Sorted(maps.Keys(data)) {
		if key == "settings" || key == "reins" {
			return fmt.Errorf("its data has the key %s, which is taken: settings come from the config, and data.reins is for Rego; rename it", key)
		}
		if other, taken := r.Data[key]; taken && !reflect.DeepEqual(other, data[key]) {
			return fmt.Errorf("another bundle has other data at data.%s; rename one", key)
		}
		if r.Data == nil {
			r.Data = map[string]any{}
		}
		r.Data[key] = data[key]
	}
	return nil
}

func folderMembers(fsys fs.FS, folder string) (members []member, err error) {
	// A signature covers hidden files too.
	w := walker{fsys: fsys, hidden: has(fsys, folder, signaturesFile), visit: func(name string, _ fs.FileInfo) error {
		data, err := fs.ReadFile(fsys, name)
		members = append(members, member{strings.TrimPrefix(name, folder+"/"), data})
		return err
	}}
	if err = w.walk(folder); err == nil && !w.hidden {
		err = w.walk(path.Join(folder, manifestFile))
	}
	return members, err
}

func tarballMembers(fsys fs.FS, name string) (members []member, err error) {
	f, err := fsys.Open(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	var size int64
	// The loader unpacks all at once, but asks about each file first.
	loader := bundle.NewTarballLoaderWithBaseURL(f, "").WithFilter(func(_ string, info fs.FileInfo, _ int) bool {
		size += min(info.Size(), maxBundleBytes+1)
		return size > maxBundleBytes
	})
	for {
		next, err := loader.NextFile()
		switch {
		case size > maxBundleBytes:
			return nil, fmt.Errorf("it unpacks to more than %d MiB", maxBundleBytes>>20)
		case errors.Is(err, io.EOF):
			return members, nil
		case err != nil:
			return nil, fmt.Errorf("it is not a whole .tar.gz file: %w", err)
		}
		var data bytes.Buffer
		if _, err := next.Read(&data, maxBundleBytes); err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
		m := member{path.Clean("/" + filepath.ToSlash(next.Path()))[1:], data.Bytes()}
		if slices.ContainsFunc(members, func(other member) bool { return other.name == m.name }) {
			return nil, fmt.Errorf("it holds %s twice", m.name)
		}
		members = append(members, m)
	}
}

// memberLoader hands members to OPA's reader, which calls only NextFile.
type memberLoader struct {
	bundle.DirectoryLoader
	members []member
}

func (l *memberLoader) NextFile() (*bundle.Descriptor, error) {
	if len(l.members) == 0 {
		return nil, io.EOF
	}
	m := l.members[0]
	l.members = l.members[1:]
	return bundle.NewDescriptor(m.name, "/"+m.name, bytes.NewBuffer(m.data)), nil
}
