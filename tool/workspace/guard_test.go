//go:build unix

package workspace

import (
	"os"
	"strings"
	"testing"
)

func TestOneSpellingForEachPath(t *testing.T) {
	f := setUp(t, tree{"secrets/key": "secret", "link": "-> secrets", "key": "-> secrets/key", "dangling": "-> secrets/new"})
	f.create(tree{"absolute": "-> " + f.host("secrets")})
	for _, path := range []string{
		"./secrets/key", "secrets//key", "secrets/./key", "x/../secrets/key", "secrets/key/", "secrets/key/.",
		f.host("secrets/key"), "link/key", "key", "absolute/key",
	} {
		f.refuses(path, `use "secrets/key"`)
	}
	f.refuses("dangling", `use "secrets/new"`)
	f.refuses("secrets//", `use "secrets"`)
	f.refuses("secrets/key\n", "control character")
	f.refuses(strings.Repeat("a/", 3000), "longer than")
	f.refuses(strings.Repeat("a", 300), "too long")
	f.refuses("secrets/key/x", "not a folder")
	f.fails(readInput{}, "empty")
	f.gives(listInput{Path: "secrets/"}, "secrets/key")
	f.holds("secrets/key", "secret")
}

// A file system that ignores case finds a file under a name that it does not
// list. Passing storedName such a pair shows the outcome on any file system.
func TestStoredName(t *testing.T) {
	f := setUp(t, tree{"other": "", "secrets": ""})
	root, err := os.OpenRoot(f.root)
	must(t, err)
	defer root.Close()
	info, err := root.Lstat("secrets")
	must(t, err)
	if got, err := storedName(root, "SECRETS", info); got != "secrets" || err != nil {
		t.Errorf("storedName = %q, %v", got, err)
	}
}

func TestRootCannotBeLeft(t *testing.T) {
	f := setUp(t, tree{"../out/file": "secret", "up": "-> ../out", "dangling": "-> ../out/new", "loop": "-> loop"})
	f.create(tree{"absolute": "-> " + f.host("../out/file")})
	for _, path := range []string{"..", "../out/file", "a/../../out/file", "up", "up/file", "up/new", "dangling", "absolute"} {
		f.refuses(path, "outside the workspace")
	}
	f.refuses(f.host("../out/file"), "absolute paths")
	f.refuses("loop", "too many levels")
	f.gives(searchInput{Pattern: "secret"}, "[No matches.]")
	f.gives(listInput{Glob: "file"}, "[No files.]")
	f.holds("../out/file", "secret")
}

func TestProtect(t *testing.T) {
	f := setUp(t, tree{
		"open":              "secret? no",
		"policy.txt":        "",
		"reins.yaml":        "secret",
		"policy/a.rego":     "secret",
		"policy/b.rego":     "-> ../shared/b.rego",
		"policy/c.rego":     "-> ../shared/c.rego",
		"policy/self":       "-> .",
		"shared/b.rego":     "secret",
		"../keys/key":       "secret",
		"store":             "-> data",
		"links/to-folder":   "-> ../policy",
		"links/to-missing":  "-> ../data/db-wal",
		"links/hard":        "=> reins.yaml",
		"links/hard-inside": "=> policy/a.rego",
		"links/hard-key":    "=> ../keys/key",
	}, "reins.yaml", "policy", "../keys", "store/db-wal", "locks", "caf\u00e9")
	f.create(tree{"policy/later.rego": "secret", "links/later": "=> policy/later.rego"})

	for _, path := range []string{
		"reins.yaml", "REINS.YAML", "reins.yaml.", "policy", "policy/", "policy/a.rego", "Policy/new/x",
		"shared/b.rego", "shared/c.rego", "store/db-wal", "data/db-wal", "data/DB-WAL", "locks/run", "loc\u212as/run", "cafe\u0301",
		"links/to-folder/a.rego", "links/to-missing", "links/hard", "links/hard-inside", "links/hard-key", "links/later",
	} {
		f.refuses(path, "is protected")
	}
	f.fails(writeInput{Path: "data"}, "is protected")
	f.gives(searchInput{Pattern: "secret"}, "open:1:secret? no")
	f.gives(listInput{Glob: "**"}, `links/
links/to-folder (symbolic link)
links/to-missing (symbolic link)
open
policy.txt
shared/
store (symbolic link)`)
	f.gives(writeInput{Path: "data/notes"}, "Wrote 0 bytes to data/notes.")
	f.holds("reins.yaml", "secret")
}

func TestGitFoldersAreReadOnly(t *testing.T) {
	f := setUp(t, tree{
		".git/config": "old", "copy": "=> .git/config", "hooks": "-> .git/hooks",
		"sub/.git": "gitdir: ../bare", "bare/HEAD": "", "bare/objects/x": "", "bare/refs/x": "",
	})
	for _, path := range []string{".git/config", ".git/hooks/pre-commit", "new/.GIT/config", "new/.g\u200cit/config", "sub/.git", "bare/hooks/x", "HEAD", "new/head"} {
		f.fails(writeInput{Path: path}, "is protected")
	}
	f.fails(editInput{Path: ".git/config", OldText: "old"}, "is protected")
	f.fails(writeInput{Path: "hooks/pre-commit"}, "symbolic link")
	f.text(writeInput{Path: "copy", Content: "new"})
	f.text(writeInput{Path: ".github/.gitignore"})
	f.gives(readInput{Path: ".git/config"}, "old")
}
