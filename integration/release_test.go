//go:build integration

package integration

import (
	"bytes"
	"crypto/sha256"
	"debug/buildinfo"
	"debug/elf"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const modulePath = "github.com/reins/reins"

// runIn runs a program in dir, and returns its stdout. Go gets the flags of
// buildReins, so that little is left to compile, and Git none of the user's config.
func runIn(t *testing.T, dir string, args ...string) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), args[0], args[1:]...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	cmd.Env = append(cmd.Environ(), "CGO_ENABLED=0", "GOFLAGS=-trimpath", "GOWORK=off",
		"GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_CONFIG_NOSYSTEM=1")
	stdout, err := cmd.Output()
	if err != nil {
		t.Fatalf("%q: %v\n%s%s", args, err, stdout, &stderr)
	}
	return string(stdout)
}

func readFile(t *testing.T, path ...string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	check(t, err)
	return data
}

// TestRelease tags the working tree in a repository of its own, and gets Reins from
// a clone of that in each way that a user can.
func TestRelease(t *testing.T) {
	const version = "v0.99.0"
	tree, err := filepath.Abs("..")
	check(t, err)
	origin, clone := t.TempDir(), t.TempDir()
	runIn(t, origin, "git", "init", "-q")
	runIn(t, origin, "git", "--work-tree", tree, "add", "-A")
	runIn(t, origin, "git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-qm", "Release")
	runIn(t, origin, "git", "tag", version)
	runIn(t, clone, "git", "clone", "-q", "file://"+filepath.ToSlash(origin), ".")

	t.Run("archive", func(t *testing.T) {
		targets := "TARGETS=" + runtime.GOOS + "/" + runtime.GOARCH
		runIn(t, clone, "make", "dist", targets)
		name := strings.Join([]string{"reins", version, runtime.GOOS, runtime.GOARCH}, "_")
		archive, checksums := filepath.Join(clone, "dist", name+".tar.gz"), "reins_"+version+"_checksums.txt"
		want := fmt.Sprintf("%x  %s.tar.gz\n", sha256.Sum256(readFile(t, archive)), name)
		if diff := cmp.Diff(want, string(readFile(t, clone, "dist", checksums))); diff != "" {
			t.Errorf("the checksums (-want +got):\n%s", diff)
		}

		unpacked := t.TempDir()
		runIn(t, unpacked, "tar", "-xzf", archive)
		checkUnpacked(t, filepath.Join(unpacked, name))
		firstTask(t, filepath.Join(unpacked, name, "reins"), version)

		// The same source elsewhere, without Git's history, gives the same bytes.
		source := t.TempDir()
		runIn(t, clone, "git", "checkout-index", "-a", "--prefix", source+"/")
		runIn(t, source, "make", "dist", targets, "VERSION="+version)
		if diff := cmp.Diff(want, string(readFile(t, source, "dist", checksums))); diff != "" {
			t.Errorf("a second build differs (-first +second):\n%s", diff)
		}
	})

	t.Run("go install", func(t *testing.T) {
		bin := t.TempDir()
		t.Setenv("GOBIN", bin)
		runIn(t, clone, "go", "install", "./cmd/reins")
		firstTask(t, filepath.Join(bin, "reins"), version)
	})

	t.Run("library", func(t *testing.T) {
		dir := t.TempDir()
		check(t, os.WriteFile(filepath.Join(dir, "go.sum"), readFile(t, clone, "go.sum"), 0o600))
		check(t, os.WriteFile(filepath.Join(dir, "example_test.go"), readFile(t, clone, "engine", "example_test.go"), 0o600))
		runIn(t, dir, "go", "mod", "init", "example.com/shop")
		runIn(t, dir, "go", "mod", "edit", "-require", modulePath+"@"+version, "-replace", modulePath+"="+clone)
		runIn(t, dir, "go", "test", "-mod=mod", "-vet=off", "-c", "-o", "examples")
		if out := runIn(t, dir, "./examples", "-test.v"); !strings.Contains(out, "--- PASS: Example ") {
			t.Errorf("the first example did not run:\n%s", out)
		}
	})
}

// checkUnpacked expects a static, trimmed program, and the licence of all that is in it.
func checkUnpacked(t *testing.T, dir string) {
	t.Helper()
	binary := filepath.Join(dir, "reins")
	if runtime.GOOS == "linux" {
		f, err := elf.Open(binary)
		check(t, err)
		defer f.Close()
		if f.Section(".interp") != nil || f.Section(".dynamic") != nil {
			t.Error("the program is linked dynamically")
		}
	}
	cache := strings.TrimSpace(runIn(t, dir, "go", "env", "GOMODCACHE"))
	if bytes.Contains(readFile(t, binary), []byte(cache+"/")) {
		t.Errorf("the program holds the path %s", cache)
	}
	for name, want := range map[string]string{
		"LICENSE": "Apache License", "README.md": "# Reins", "licenses/go/LICENSE": "The Go Authors",
		"licenses/github.com/riverqueue/river/LICENSE": "Mozilla Public License",
	} {
		if !bytes.Contains(readFile(t, dir, name), []byte(want)) {
			t.Errorf("%s lacks %q", name, want)
		}
	}
	info, err := buildinfo.ReadFile(binary)
	check(t, err)
	index := string(readFile(t, dir, "licenses", "README.txt"))
	for _, m := range info.Deps {
		files, _ := os.ReadDir(filepath.Join(dir, "licenses", m.Path))
		if len(files) == 0 || !strings.Contains(index, "\n"+m.Path+" "+m.Version+"\n") {
			t.Errorf("the licences lack %s %s", m.Path, m.Version)
		}
	}
}

// firstTask is a new user's first minute, in an empty folder and with no variables.
func firstTask(t *testing.T, binary, version string) {
	t.Helper()
	p := &project{t: t, binary: binary, dir: t.TempDir(), env: []string{}}
	if got := string(p.reins(0, "version")); !strings.HasPrefix(got, "reins "+version+" ") {
		t.Errorf("got %q, want the version %s", got, version)
	}
	p.reins(0, "init")
	result := p.result(0, "run", "Summarise notes.txt")
	if summary := readFile(t, p.dir, "out", "summary.txt"); !bytes.Contains(summary, []byte("Thursday")) {
		t.Errorf("the summary is %q", summary)
	}
	p.reins(0, "verify", result.RunID)
	p.reins(0, "policy", "test")
}

func TestEngineLinksNoInfrastructure(t *testing.T) {
	linked := strings.Fields(runIn(t, "..", "go", "list", "-deps", "./engine"))
	for what, prefixes := range map[string][]string{
		"a database driver": {"modernc.org/", "github.com/jackc/"},
		"a job queue":       {"github.com/riverqueue/"},
		"the MCP SDK":       {"github.com/modelcontextprotocol/"},
		"an exporter":       {"go.opentelemetry.io/otel/exporters/", "github.com/prometheus/", "google.golang.org/grpc"},
		// OPA brings net/http, for built-ins that rules cannot call.
		"server code": {modulePath + "/internal/server", "html/template", "github.com/coreos/go-oidc/", "github.com/open-policy-agent/opa/v1/server"},
	} {
		for _, name := range linked {
			for _, prefix := range prefixes {
				if strings.HasPrefix(name, prefix) {
					t.Errorf("importing engine links %s: %s", what, name)
				}
			}
		}
	}
}
