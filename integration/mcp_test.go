//go:build integration

package integration

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/reins/reins/engine"
)

const (
	mcpToken = "token-0123456789"
	refused  = "refused: .*Not this one"
)

// mcpPrograms returns the folder of the reference servers' programs.
func mcpPrograms(t *testing.T) string {
	t.Helper()
	modules := os.Getenv("REINS_TEST_MCP")
	if modules == "" {
		t.Fatal(`set REINS_TEST_MCP to a node_modules folder with the MCP servers, or run "make integration", which installs them`)
	}
	return filepath.Join(modules, ".bin")
}

func newMCPProject(t *testing.T) *project {
	t.Helper()
	p := newProject(t, os.DirFS("testdata/mcp"))
	p.setenv("PATH="+mcpPrograms(t)+string(os.PathListSeparator)+os.Getenv("PATH"), "TEST_TOKEN="+mcpToken)
	return p
}

// runRefusing runs a config with a rule against one tool. Each call's outcome, as
// "status: text", must match the pattern that want has for its tool.
func (p *project) runRefusing(config, tool string, want map[string]string) {
	p.t.Helper()
	r := p.result(0, "run", "-c", config, "--context", fmt.Sprintf(`{"tool":%q}`, tool), "go")
	var history struct{ Events []engine.Event }
	shown := p.reins(0, "show", "-c", config, "--json", r.RunID)
	if err := json.Unmarshal(shown, &history); err != nil {
		p.t.Fatal(err)
	}
	if bytes.Contains(shown, []byte(mcpToken)) {
		p.t.Errorf("the token was recorded:\n%s", shown)
	}
	got := map[string]string{}
	for _, e := range history.Events {
		if e.Kind == engine.CallEnded {
			got[e.Call.Name] = e.Status + ": " + e.Text
		}
	}
	for name, pattern := range want {
		if !regexp.MustCompile("(?s)^" + pattern).MatchString(got[name]) {
			p.t.Errorf("%s does not match %q: %s", name, pattern, got[name])
		}
	}
}

func TestMCPFilesystem(t *testing.T) {
	p := newMCPProject(t)
	written := filepath.Join(p.dir, "files", "new.txt")

	p.runRefusing("filesystem.yaml", "write_file", map[string]string{
		"read_text_file": "ok: The parcel left on Monday", "get_file_info": "error: .*ENOENT", "write_file": refused,
	})
	if _, err := os.Stat(written); !errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("the refused call ran: %v", err)
	}
	p.runRefusing("filesystem.yaml", "none", map[string]string{"write_file": "ok: "})
	if text, err := os.ReadFile(written); string(text) != "hello" {
		t.Fatalf("the allowed call wrote %q: %v", text, err)
	}
}

// runEverything takes what returns all that the server has received.
func runEverything(p *project, config string, received func() string) {
	p.t.Helper()
	// A call has a traceparent only in a run that is traced.
	collector := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer collector.Close()
	p.setenv("OTEL_EXPORTER_OTLP_ENDPOINT=" + collector.URL)

	p.runRefusing(config, "get-sum", map[string]string{
		"echo":                   "ok: Echo: hello",
		"get-tiny-image":         "ok: ",
		"get-structured-content": `ok: {"temperature"`,
		"get-resource-reference": `ok: .*\[resource demo://`,
		"get-env":                `ok: .*"TOKEN": "\[masked\]"`,
		"get-sum":                refused,
	})
	wire := received()
	if strings.Contains(wire, "get-sum") {
		p.t.Errorf("the refused call was sent:\n%s", wire)
	}
	for _, part := range []string{`"tools/call"`, `"reins/idempotency-key":`, `"traceparent":"00-`} {
		if n := strings.Count(wire, part); n != 5 {
			p.t.Errorf("%s was sent %d times, want 5:\n%s", part, n, wire)
		}
	}
}

func TestMCPEverythingOverStdio(t *testing.T) {
	p := newMCPProject(t)
	runEverything(p, "everything_stdio.yaml", func() string {
		text, err := os.ReadFile(filepath.Join(p.dir, "received.jsonl"))
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	})
}

func TestMCPEverythingOverHTTP(t *testing.T) {
	p, proxy := newMCPProject(t), startEverything(t)
	var mu sync.Mutex
	var received strings.Builder
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil || r.Header.Get("Authorization") != "Bearer "+mcpToken {
			http.Error(w, "no", http.StatusUnauthorized)
			return
		}
		mu.Lock()
		received.Write(body)
		mu.Unlock()
		r.Body = io.NopCloser(bytes.NewReader(body))
		proxy.ServeHTTP(w, r)
	}))
	defer front.Close()

	config := fmt.Sprintf(`model: {script: everything_replies.yaml}
tools:
  mcp: [{name: everything, url: %q, headers: {Authorization: "Bearer ${TEST_TOKEN}"}}]`, front.URL+"/mcp")
	if err := os.WriteFile(filepath.Join(p.dir, "everything_http.yaml"), []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	runEverything(p, "everything_http.yaml", func() string {
		mu.Lock()
		defer mu.Unlock()
		return received.String()
	})
}

// startEverything returns a proxy to the server. Given a port it would listen on
// every interface, so it is given the path of a Unix socket.
func startEverything(t *testing.T) http.Handler {
	t.Helper()
	socket := filepath.Join(scratch, "everything.sock")
	cmd := exec.CommandContext(t.Context(), filepath.Join(mcpPrograms(t), "mcp-server-everything"), "streamableHttp")
	cmd.Env, cmd.Stderr = []string{"PATH=" + os.Getenv("PATH"), "PORT=" + socket, "TOKEN=" + mcpToken}, t.Output()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = cmd.Wait() // it is killed when the test ends
		_ = os.Remove(socket)
	})
	dial := func(context.Context, string, string) (net.Conn, error) { return net.Dial("unix", socket) }
	eventually(t, func() error {
		conn, err := net.Dial("unix", socket)
		if err != nil {
			return err
		}
		return conn.Close()
	})
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: "localhost"})
	proxy.Transport = &http.Transport{DialContext: dial, DisableKeepAlives: true}
	return proxy
}
