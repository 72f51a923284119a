//go:build integration

package integration

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/reins/reins/internal/server/runs"
)

// shopper is a model that does as the goal says, and answers once it has paid.
func shopper(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	has := func(text string) bool { return bytes.Contains(body, []byte(text)) }
	call := func(name, arguments string) string {
		return fmt.Sprintf(`"tool_calls":[{"index":0,"id":"call_1","type":"function","function":{"name":%q,"arguments":%q}}]},"finish_reason":"tool_calls"`, name, arguments)
	}
	var reply string
	switch {
	case has(`"content":"paid"`) || !has(`"tools"`):
		reply = `"content":"That is all."},"finish_reason":"stop"`
	case has("Too much."):
		reply = call("pay", `{"amount":50}`)
	case has("Overpay."):
		reply = call("pay", `{"amount":5000}`)
	case has("Pay well."):
		reply = call("pay", `{"amount":500}`)
	default:
		reply = call("look", `{}`)
	}
	w.Header().Set("Content-Type", "text/event-stream")
	fmt.Fprintf(w, "data: {\"choices\":[{\"index\":0,\"delta\":{%s}]}\n\ndata: [DONE]\n\n", reply)
}

func TestStockClientsThroughTheGateway(t *testing.T) {
	modules := os.Getenv("REINS_TEST_CLIENTS")
	if modules == "" {
		t.Fatal(`set REINS_TEST_CLIENTS to the folder that ".ci/npm-tool clients" prints`)
	}
	j, p := startJaeger(t), newProject(t, os.DirFS("testdata/gateway"))
	if err := os.Symlink(modules, filepath.Join(p.dir, "node_modules")); err != nil {
		t.Fatal(err)
	}
	model := httptest.NewServer(http.HandlerFunc(shopper))
	defer model.Close()
	p.setenv(append(j.env("http/protobuf"), "OPENAI_BASE_URL="+model.URL)...)
	p.reins(0, "keygen")
	runner := strings.TrimSpace(string(p.reins(0, "token", "create", "agent", "--role", "run")))
	s := p.serve()

	for _, client := range [][]string{{"openai", "plain"}, {"openai", "stream"}, {"ai", "plain"}, {"ai", "stream"}} {
		for _, c := range []struct {
			name, goal, status, rule string
			ran                      []string
		}{
			{"refusal", "Overpay.", "completed", "limit", []string{"pay 50"}},
			{"loop", "Wait.", "blocked", "repeated_calls", []string{"look", "look", "look"}},
			{"approval", "Pay well.", "completed", "limit", []string{"pay 500"}},
		} {
			t.Run(strings.Join(append(client, c.name), " "), func(t *testing.T) {
				s := &server{project: new(*p), URL: s.URL, Token: s.Token, client: s.client}
				s.t = t
				var stdout, stderr bytes.Buffer
				cmd := exec.CommandContext(t.Context(), "node", "client.mjs", s.URL+"/v1", runner, client[0], client[1], c.goal)
				cmd.Dir, cmd.Stdout, cmd.Stderr = p.dir, &stdout, &stderr
				retries := s.retries()
				if err := cmd.Start(); err != nil {
					t.Fatal(err)
				}
				if c.name == "approval" {
					s.approveAfterRetry(retries)
				}
				var got struct {
					Text, Run, Status string
					Ran               []string
				}
				if err := cmd.Wait(); err != nil || json.Unmarshal(stdout.Bytes(), &got) != nil {
					t.Fatalf("%v\n%s%s", err, &stdout, &stderr)
				}
				if got.Text != "That is all." || got.Status != c.status || !slices.Equal(got.Ran, c.ran) {
					t.Errorf("the client saw %+v", got)
				}

				result := s.run("GET /v1/runs/"+got.Run, "")
				s.reins(0, "verify", got.Run, "--key", ".reins/signing.key.pub", "--head", result.Head)
				if bytes.Contains(s.reins(0, "export", got.Run), []byte(`"rewritten"`)) {
					t.Error("an honest client is said to have rewritten its history")
				}
				eventually(t, func() error { return j.hasRun(result.TraceID, got.Run, c.rule, len(c.ran)) })
			})
		}
	}
	if runs := strings.Fields(string(p.reins(0, "runs", "-q"))); len(runs) != 12 {
		t.Errorf("12 conversations made %d runs", len(runs))
	}
}

// retries returns the line of the metrics that counts the gateway's retryable answers.
func (s *server) retries() string {
	for line := range strings.Lines(string(s.awaitText("GET /metrics", "reins_"))) {
		if strings.HasPrefix(line, `reins_http_requests_total{code="409"`) {
			return line
		}
	}
	return ""
}

// approveAfterRetry approves the one open question, once a held request has run out.
func (s *server) approveAfterRetry(before string) {
	eventually(s.t, func() error {
		if s.retries() == before {
			return fmt.Errorf("no request has run out since %q", before)
		}
		return nil
	})
	var page runs.Page
	if err := json.Unmarshal(s.awaitText("GET /v1/runs?status=waiting_user", "q1"), &page); err != nil || len(page.Runs) != 1 {
		s.t.Fatalf("the inbox is %+v: %v", page, err)
	}
	s.run("POST /v1/runs/"+page.Runs[0].RunID+"/reply", `{"question": "q1", "kind": "approve"}`)
}

// hasRun returns an error unless the trace is whole, with the rule and the client's calls.
func (j *jaeger) hasRun(id, run, rule string, calls int) error {
	traces, err := j.get("/api/traces/" + id)
	if err != nil || len(traces) != 1 {
		return fmt.Errorf("%d traces have the id %s: %w", len(traces), id, err)
	}
	spans, roots, ruled, reported := traces[0].Spans, 0, false, 0
	for _, s := range spans {
		a := s.attributes()
		if s.parent() == "" {
			roots++
		} else if !slices.ContainsFunc(spans, func(parent span) bool { return parent.ID == s.parent() }) {
			return fmt.Errorf("the span %s has no parent", s.Name)
		}
		if ruled = ruled || a["reins.policy.rule"] == rule; a["reins.call.reported"] == "true" {
			reported++
		}
	}
	if roots != 1 || !ruled || reported != calls {
		return fmt.Errorf("the trace of %s has %d roots and %d reported calls; the rule is in it: %t", run, roots, reported, ruled)
	}
	return nil
}
