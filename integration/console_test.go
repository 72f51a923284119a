//go:build integration

package integration

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/reins/reins/engine"
	"github.com/reins/reins/taskstate"
)

// TestConsole has Chromium go through testdata/console.mjs. REINS_TEST_SCREENSHOTS
// may name a folder for pictures of every page.
func TestConsole(t *testing.T) {
	modules, chromium := os.Getenv("REINS_TEST_BROWSER"), os.Getenv("REINS_TEST_CHROMIUM")
	if modules == "" || chromium == "" {
		t.Fatal(`set REINS_TEST_BROWSER and REINS_TEST_CHROMIUM, as "make integration" does`)
	}
	visit, err := filepath.Abs("testdata/console.mjs")
	if err != nil {
		t.Fatal(err)
	}
	p := newProject(t, os.DirFS("testdata/console"))
	token := func(name, roles string) string {
		return strings.TrimSpace(string(p.reins(0, "token", "create", name, "--role", roles)))
	}
	runner, approver := token("helpdesk", "run"), token("finance-desk", "approve,audit")
	server := serveConsole(t, p)
	refund := startUntilAsked(t, p, server, runner, "Refund order 1042: the customer sent the desk back")
	markup := startUntilAsked(t, p, server, runner, "<u id=planted>Some markup</u>")

	browser := exec.CommandContext(t.Context(), "node", visit)
	browser.Dir = p.dir
	browser.Env = append(os.Environ(), "MODULES="+modules, "CHROMIUM="+chromium, "SERVER="+server, "TOKEN="+approver,
		"REFUND_RUN="+refund, "MARKUP_RUN="+markup, "SCREENSHOTS="+os.Getenv("REINS_TEST_SCREENSHOTS"))
	if output, err := browser.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}

	paid, err := os.ReadFile(filepath.Join(p.dir, "refunds"))
	if want := `{"amount":640,"order":1042,"reason":"Returned within 30 days","to":"card ending 4417"}`; err != nil || strings.TrimSpace(string(paid)) != want {
		t.Errorf("the bank got %s, %v; want only %s", paid, err, want)
	}
	if shown := p.reins(0, "show", refund); !bytes.Contains(shown, []byte("approve q1 by finance-desk\n")) {
		t.Errorf("the record lacks an authenticated approval:\n%s", shown)
	}
	p.reins(0, "verify", refund)
}

// serveConsole returns the URL of a server that lasts for the test.
func serveConsole(t *testing.T, p *project) string {
	t.Helper()
	var log bytes.Buffer
	cmd := exec.CommandContext(t.Context(), p.binary, "serve", "--listen", "127.0.0.1:0", "--json")
	cmd.Dir, cmd.Env, cmd.Stderr = p.dir, p.env, &log
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if _ = cmd.Wait(); t.Failed() { // its error is that it was told to stop
			t.Logf("reins serve:\n%s", &log)
		}
	})
	var started struct{ URL string }
	if err := json.NewDecoder(stdout).Decode(&started); err != nil {
		t.Fatal(err)
	}
	return started.URL
}

func startUntilAsked(t *testing.T, p *project, server, token, goal string) string {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, server+"/v1/runs", strings.NewReader(fmt.Sprintf(`{"goal": %q}`, goal)))
	if err != nil {
		t.Fatal(err)
	}
	request.Header = http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {"application/json"}}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	var r engine.Result
	if err := json.NewDecoder(response.Body).Decode(&r); err != nil || response.StatusCode != http.StatusCreated {
		t.Fatalf("starting a run: %s, %v", response.Status, err)
	}
	eventually(t, func() error {
		if status := p.result(0, "show", r.RunID).Status; status != taskstate.WaitingUser {
			return fmt.Errorf("run %s is %s", r.RunID, status)
		}
		return nil
	})
	return r.RunID
}
