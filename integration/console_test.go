//go:build integration

package integration

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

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
	s := p.serve()
	s.Token = runner
	refund := s.startUntilAsked("Refund order 1042: the customer sent the desk back")
	markup := s.startUntilAsked("<u id=planted>Some markup</u>")

	browser := exec.CommandContext(t.Context(), "node", visit)
	browser.Dir = p.dir
	browser.Env = append(os.Environ(), "MODULES="+modules, "CHROMIUM="+chromium, "SERVER="+s.URL, "TOKEN="+approver,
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

func (s *server) startUntilAsked(goal string) string {
	s.t.Helper()
	return s.await(s.run("POST /v1/runs", fmt.Sprintf(`{"goal": %q}`, goal)).RunID, taskstate.WaitingUser).RunID
}
