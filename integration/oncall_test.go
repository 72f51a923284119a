//go:build integration

package integration

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/reins/reins/engine"
)

var protocols = []string{"http/protobuf", "grpc"}

// teamTree is the trace of a run of testdata/team.
const teamTree = `
invoke_agent lead
	chat script:lead.yaml
	chat script:lead.yaml
	execute_tool clerk
		invoke_agent clerk
			chat script:clerk.yaml
			chat script:clerk.yaml
			execute_tool look`

func TestKilledRunIsOneTrace(t *testing.T) {
	const tree = `
invoke_agent payments
	chat script:replies.yaml
	chat script:replies.yaml
	chat script:replies.yaml
	chat script:replies.yaml
	chat script:replies.yaml
	execute_tool look
	execute_tool look
	execute_tool look
	execute_tool pay
	execute_tool pay
	execute_tool pay
	execute_tool pay
	invoke_agent payments
		execute_tool pay
		policy before_tool
	invoke_agent payments
		policy recovery
	invoke_agent payments
		chat script:replies.yaml
		chat script:replies.yaml
		execute_tool pay
	policy before_tool
	wait_user
	wait_user`
	for _, protocol := range protocols {
		// With a batch of one, the killed process has sent spans that the resume sends again.
		for _, batch := range []string{"", "1"} {
			t.Run(protocol+" batch="+batch, func(t *testing.T) {
				j, p := startJaeger(t), newPayments(t)
				p.setenv(append(j.env(protocol), "OTEL_BSP_MAX_EXPORT_BATCH_SIZE="+batch)...)
				paused := p.result(4, runGated...)

				release := p.hold("pay")
				c := p.start("resume", paused.RunID, "--approve")
				eventually(t, func() error {
					if !slices.ContainsFunc(p.ledger(), func(l ledgerLine) bool { return l.arguments == `{"n":5}` }) {
						return fmt.Errorf("the fifth payment has not begun: %v", p.ledger())
					}
					if batch != "" && len(j.search(t, "reins.reply.kind=approve")) == 0 {
						return fmt.Errorf("the wait of %s has not been sent", paused.RunID)
					}
					return nil
				})
				if !c.kill() {
					t.Fatalf("reins ended by itself:\n%s", &c.stderr)
				}
				release()
				p.finish()

				tr := j.trace(t, paused.TraceID, tree)
				stretches, payments := tr.named("invoke_agent payments"), tr.named("execute_tool pay")
				stretches[0].expect(t, map[string]string{"reins.run.status": "waiting_user", "reins.run.rule": "gate", "error": ""})
				stretches[1].expect(t, map[string]string{"reins.run.status": "", "error.type": "interrupted"})
				stretches[2].expect(t, map[string]string{"reins.run.status": "waiting_user", "reins.run.reason": "unknown_outcome"})
				stretches[3].expect(t, map[string]string{"reins.run.status": "completed", "reins.run.head": p.state().Head})
				payments[4].expect(t, map[string]string{"error": "true", "error.type": "interrupted"})
				for key, value := range map[string]string{"reins.policy.rule": "gate", "error.type": "interrupted", "reins.run.id": paused.RunID} {
					if diff := cmp.Diff([]string{paused.TraceID}, j.search(t, key+"="+value)); diff != "" {
						t.Errorf("traces with %s=%s (-want +got):\n%s", key, value, diff)
					}
				}

				p.reins(0, "trace", paused.RunID)
				j.trace(t, paused.TraceID, tree)
			})
		}
	}
}

func TestSubAgentIsInItsParentsTrace(t *testing.T) {
	j, p := startJaeger(t), newProject(t, os.DirFS("testdata/team"))
	p.setenv(j.env("http/protobuf")...)
	r, _ := p.runTeam()

	tr := j.trace(t, r.TraceID, teamTree)
	child := tr.named("execute_tool clerk")[0].attributes()["reins.child.id"]
	if !strings.HasPrefix(child, r.RunID+".") {
		t.Errorf("reins.child.id = %q, want a child of %s", child, r.RunID)
	}
	tr.named("invoke_agent clerk")[0].expect(t, map[string]string{"reins.run.id": child, "reins.run.status": "completed"})
}

func TestTraceIsSentLater(t *testing.T) {
	for _, protocol := range protocols {
		for name, start := range map[string]func(*testing.T) string{
			"down":    func(t *testing.T) string { return freeAddresses(t, 1)[0] },
			"slow":    slowCollector,
			"hanging": hangingCollector,
		} {
			t.Run(protocol+" "+name, func(t *testing.T) {
				p := newProject(t, os.DirFS("testdata/team"))
				p.setenv("OTEL_EXPORTER_OTLP_ENDPOINT=http://"+start(t), "OTEL_EXPORTER_OTLP_PROTOCOL="+protocol)
				r, warnings := p.runTeam()
				if len(warnings) != 1 || !strings.Contains(warnings[0], "reins trace") {
					t.Errorf("want one warning, which names the remedy; got %q", warnings)
				}

				// Each goes to an empty Jaeger, so that none passes on another's spans.
				send := func(p *project, target string) trace {
					j := startJaeger(t)
					p.setenv(j.env(protocol)...)
					p.reins(0, "trace", target)
					return j.trace(t, r.TraceID, teamTree).sorted()
				}
				stored := send(p, r.RunID)

				elsewhere := newProject(t, os.DirFS(t.TempDir()))
				check(t, os.WriteFile(filepath.Join(elsewhere.dir, "run.jsonl"), p.reins(0, "export", r.RunID), 0o600))
				if diff := cmp.Diff(stored, send(elsewhere, "run.jsonl")); diff != "" {
					t.Errorf("spans of the export (-stored +exported):\n%s", diff)
				}

				p.reins(0, "erase", r.RunID)
				if diff := cmp.Diff(stored, send(p, r.RunID)); diff != "" {
					t.Errorf("spans of the erased run (-before +after):\n%s", diff)
				}
			})
		}
	}
}

// slowCollector would accept each request, long after reins has stopped waiting.
func slowCollector(t *testing.T) string {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body) // or the server would not notice the client leave
		select {
		case <-time.After(time.Minute):
		case <-r.Context().Done():
		}
	}))
	server.Config.Protocols = new(http.Protocols)
	server.Config.Protocols.SetHTTP1(true)
	server.Config.Protocols.SetUnencryptedHTTP2(true)
	server.Start()
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

// hangingCollector leaves its connections in the kernel's backlog, unread.
func hangingCollector(t *testing.T) string {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { check(t, l.Close()) })
	return l.Addr().String()
}

func TestJaegerRefusesMetrics(t *testing.T) {
	j := startJaeger(t)
	for _, protocol := range protocols {
		t.Run(protocol, func(t *testing.T) {
			p := newProject(t, os.DirFS("testdata/team"))
			p.setenv(j.env(protocol)...)
			r, warnings := p.runTeam()
			if len(warnings) != 0 {
				t.Errorf("want no warning, got %q", warnings)
			}
			j.trace(t, r.TraceID, teamTree)

			p.setenv("OTEL_METRICS_EXPORTER=otlp")
			if _, warnings = p.runTeam(); len(warnings) != 1 || !strings.Contains(warnings[0], "metrics were not delivered") {
				t.Errorf("having asked for metrics, want a warning about them; got %q", warnings)
			}
		})
	}
}

func TestBadMetricsSettingCostsNoSpan(t *testing.T) {
	j, p := startJaeger(t), newProject(t, os.DirFS("testdata/team"))
	p.setenv(append(j.env("http/protobuf"), "OTEL_METRICS_EXPORTER=prometheus")...)
	r, warnings := p.runTeam()
	if len(warnings) != 1 || !strings.Contains(warnings[0], "no metrics will be sent") {
		t.Errorf("want one warning, about metrics; got %q", warnings)
	}
	j.trace(t, r.TraceID, teamTree)
	p.reins(0, "trace", r.RunID)
}

func TestCallersTraceIsJoined(t *testing.T) {
	const traceID, spanID = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
	j, p := startJaeger(t), newProject(t, os.DirFS("testdata/team"))
	p.setenv(append(j.env("http/protobuf"), "TRACEPARENT=00-"+traceID+"-"+spanID+"-01")...)
	j.receive(t, traceID, spanID, "deploy")

	if r, _ := p.runTeam(); r.TraceID != traceID {
		t.Fatalf("the run has the trace %s, want the caller's", r.TraceID)
	}
	tr := j.trace(t, traceID, "deploy"+strings.ReplaceAll(teamTree, "\n", "\n\t"))
	got, err := os.ReadFile(filepath.Join(p.dir, "traceparent"))
	check(t, err)
	if want := "00-" + traceID + "-" + tr.named("execute_tool look")[0].ID + "-01\n"; string(got) != want {
		t.Errorf("the command got TRACEPARENT=%q, want its own span, %q", got, want)
	}
}

// runTeam completes a run. Every line on stderr but the note about the script counts
// as a warning, so that one from the SDK would too.
func (p *project) runTeam() (r engine.Result, warnings []string) {
	p.t.Helper()
	c := p.start("run", "Find it", "--json")
	check(p.t, json.Unmarshal(c.expect(0), &r))
	return r, slices.DeleteFunc(slices.Collect(strings.Lines(c.stderr.String())), func(line string) bool {
		return strings.HasPrefix(line, "note: the model is scripted")
	})
}

// receive gives Jaeger a root span, as another program would.
func (j *jaeger) receive(t *testing.T, traceID, spanID, name string) {
	t.Helper()
	body := fmt.Sprintf(`{"resourceSpans": [{"scopeSpans": [{"spans": [
		{"traceId": %q, "spanId": %q, "name": %q, "startTimeUnixNano": "%[4]d", "endTimeUnixNano": "%[4]d"}]}]}]}`,
		traceID, spanID, name, time.Now().UnixNano())
	response, err := http.Post("http://"+j.otlpHTTP+"/v1/traces", "application/json", strings.NewReader(body))
	check(t, err)
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		t.Fatalf("Jaeger answered a span with %s", response.Status)
	}
}

func (tr trace) sorted() trace {
	slices.SortFunc(tr.Spans, func(a, b span) int { return strings.Compare(a.ID, b.ID) })
	return tr
}
