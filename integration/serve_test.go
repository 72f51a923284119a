//go:build integration

package integration

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/fstest"

	"github.com/reins/reins/taskstate"
)

func ruleOn(decision string) []byte {
	return []byte("package reins.rules.gate\n\nbefore_tool contains {\"decision\": \"" + decision + "\", \"reason\": \"gate\"} if input.call.name == \"pay\"\n")
}

// newShop has a tool that shows its environment, and hangs while there is a file named slow.
func newShop(t *testing.T, more string) *project {
	return newProject(t, fstest.MapFS{
		"reins.yaml": {Data: []byte(`model: {script: replies.yaml}
tools:
  commands: [{name: pay, run: [sh, -c, "env; echo >> ledger; while test -e slow; do sleep 0.05; done"]}]
` + more)},
		"replies.yaml":     {Data: []byte("- tool_calls: [{name: pay, arguments: {}}]\n- text: Done.\n")},
		"policy/gate.rego": {Data: ruleOn("continue")},
	})
}

func (p *project) put(name string, data []byte) {
	p.t.Helper()
	if err := os.WriteFile(filepath.Join(p.dir, name), data, 0o600); err != nil {
		p.t.Fatal(err)
	}
}

func (s *server) pay() string { return s.run("POST /v1/runs", `{"goal": "Pay."}`).RunID }

func TestAKilledServerAsksAboutTheCallAndKeepsItsToken(t *testing.T) {
	p := newShop(t, "")
	p.put("slow", nil)
	s := p.serve()
	run := s.pay()
	eventually(t, func() error {
		_, err := os.Stat(filepath.Join(p.dir, "ledger"))
		return err
	})
	s.stop(syscall.SIGKILL)
	if err := os.Remove(filepath.Join(p.dir, "slow")); err != nil {
		t.Fatal(err)
	}

	again := p.serve()
	if again.Token != "" {
		t.Error("a second start printed a token")
	}
	again.Token = s.Token
	if r := again.await(run, taskstate.WaitingUser); r.Question.Point != taskstate.AtRecovery {
		t.Fatalf("it asks %+v", r.Question)
	}
	again.run("POST /v1/runs/"+run+"/reply", `{"question": "q1", "kind": "outcome", "text": "Paid."}`)
	again.await(run, taskstate.Completed)
	p.reins(0, "verify", run)
	if ledger, _ := os.ReadFile(filepath.Join(p.dir, "ledger")); len(ledger) != 1 || again.stop(syscall.SIGTERM) != 0 {
		t.Errorf("it paid %d times, and exited with %s", len(ledger), again.cmd.ProcessState)
	}
}

func TestThePolicyFollowsItsFiles(t *testing.T) {
	p := newShop(t, "")
	s := p.serve()
	p.put("policy/gate.rego", ruleOn("blocked"))
	p.put("policy/other.rego", bytes.ReplaceAll(ruleOn("continue"), []byte("rules.gate"), []byte("rules.other")))
	s.awaitText("GET /v1/policy", `"name":"other"`)
	s.await(s.pay(), taskstate.Blocked)

	p.put("policy/gate.rego", bytes.ReplaceAll(ruleOn("continue"), []byte("input.call"), []byte("input.cal")))
	s.awaitText("GET /v1/policy", `"error":"policy/gate.rego:3`)
	s.await(s.pay(), taskstate.Blocked)

	if err := os.RemoveAll(filepath.Join(p.dir, "policy")); err != nil {
		t.Fatal(err)
	}
	if _, err := s.call("POST /v1/policy/reload", ""); err == nil {
		t.Error("the rules were dropped with their folder")
	}
	s.await(s.pay(), taskstate.Blocked)
}

func TestSIGHUPReloadsAndTheServerTakesUpARunOfTheCommandLine(t *testing.T) {
	p := newShop(t, "serve: {watch_policy: false}\n")
	s := p.serve()
	p.put("policy/gate.rego", append([]byte("# METADATA\n# description: Asks now.\n"), ruleOn("ask_user")...))
	if err := s.cmd.Process.Signal(syscall.SIGHUP); err != nil {
		t.Fatal(err)
	}
	s.awaitText("GET /v1/policy", "Asks now.")
	run := p.result(4, "run", "Pay.").RunID
	s.run("POST /v1/runs/"+run+"/reply", `{"question": "q1", "kind": "approve"}`)
	s.await(run, taskstate.Completed)
	s.awaitText("GET /metrics", `reins_run_status="completed"} 1`)
}

func TestTLSAndSecretsFromTheEnvironment(t *testing.T) {
	peer := httptest.NewTLSServer(http.NotFoundHandler()) // for its certificate
	defer peer.Close()
	key, err := x509.MarshalPKCS8PrivateKey(peer.TLS.Certificates[0].PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	p := newShop(t, "serve:\n  tls: {cert: cert.pem, key: key.pem}\n  webhook: {url: '"+peer.URL+"', secret_env: HOOK}\n")
	p.put("cert.pem", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: peer.Certificate().Raw}))
	p.put("key.pem", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))
	p.setenv("REINS_ADMIN_TOKEN=the-token-of-the-admin", "HOOK=the-secret-of-the-hook")
	s := p.serve()
	if s.Token != "" || !strings.HasPrefix(s.URL, "https://127.0.0.1:") {
		t.Fatalf("it printed %s and %q", s.URL, s.Token)
	}
	s.Token, s.client = "the-token-of-the-admin", peer.Client()
	run := s.pay()
	s.await(run, taskstate.Completed)
	if export := string(p.reins(0, "export", run)); !strings.Contains(export, "PATH=") || strings.Contains(export, "HOOK=") || strings.Contains(export, "ADMIN_TOKEN") {
		t.Errorf("the tool saw\n%s", export)
	}
}
