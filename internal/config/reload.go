package config

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"

	"github.com/reins/reins/policy"
)

// PolicyLoader returns a function that loads the policy anew, with the settings of the
// config that read gives. Where the rules are, and who may sign them, stays as in c:
// that is what the tools have been kept away from.
func (c *Config) PolicyLoader(read func() (*Config, error)) func() (*policy.Policy, error) {
	// A conventional folder that has gone is an error, and not a policy without rules.
	paths := c.PolicyPaths()
	return func() (*policy.Policy, error) {
		now, err := read()
		if err != nil {
			return nil, err
		}
		was, is := c.Policy, now.Policy
		if was.Rules, is.Rules = nil, nil; c.Found() != now.Found() || !reflect.DeepEqual(was, is) {
			return nil, fmt.Errorf("%s: of the policy's section only rules can change while the server runs; restart it for the rest", c.path)
		}
		if paths != nil {
			now.Policy.Paths = paths
		}
		p, err := policy.Load(now.PolicyConfig())
		if err == nil {
			paths = now.PolicyPaths()
		}
		return p, err
	}
}

// PolicyStamp changes whenever the config or a file of the policy does.
func (c *Config) PolicyStamp() string {
	h := sha256.New()
	note := func(path string, _ fs.DirEntry, _ error) error {
		if info, err := os.Stat(path); err == nil && !info.IsDir() {
			// Some deployments give every file the same time.
			target, _ := filepath.EvalSymlinks(path)
			fmt.Fprintln(h, path, target, info.Size(), info.ModTime().UnixNano())
		}
		return nil
	}
	_ = note(c.path, nil, nil)
	paths := c.Policy.Paths
	if paths == nil {
		paths = []string{defaultPolicy}
	}
	for _, path := range paths {
		_ = note(c.resolve(path), nil, nil)
		_ = filepath.WalkDir(c.resolve(path)+string(filepath.Separator), note)
	}
	return string(h.Sum(nil))
}
