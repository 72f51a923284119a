//go:build integration && unix

package integration

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/reins/reins/engine"
)

func TestAnyNodeAnswers(t *testing.T) {
	c := newCluster(t, 0)
	a, b, worker := c.add("a", "--no-workers"), c.add("b", "--no-workers"), c.add("worker", "--no-api")
	if err := worker.ask("GET /v1/runs", "", nil); err == nil {
		t.Error("a node without the API has answered")
	}
	for _, step := range []func(t *testing.T, a, b, worker *node){approvesElsewhere, cancelsElsewhere, chatsAnywhere, sharesTokens, drains} {
		step(t, a, b, worker)
	}
}

func approvesElsewhere(t *testing.T, a, b, _ *node) {
	run := a.result("POST /v1/runs", `{"goal":"Wire it"}`, "Idempotency-Key", "k").RunID
	if again := b.result("POST /v1/runs", `{"goal":"Wire it"}`, "Idempotency-Key", "k").RunID; again != run {
		t.Errorf("one key started the runs %s and %s", run, again)
	}
	stream, err := a.request("GET /v1/runs/"+run+"/events", "")
	check(t, err)
	defer stream.Body.Close()
	question := b.awaitStatus(run, "waiting_user").Question
	b.result("POST /v1/runs/"+run+"/reply", `{"kind":"approve","question":"`+question.ID+`"}`)
	if err := a.ask("POST /v1/runs/"+run+"/reply", `{"kind":"approve","question":"`+question.ID+`"}`, nil); err == nil {
		t.Error("one question was approved twice")
	}
	events, err := io.ReadAll(stream.Body)
	if !strings.Contains(string(events), `"status":"waiting_user"`) || !strings.Contains(string(events), `"status":"completed"`) || err != nil {
		t.Errorf("the stream: %v\n%s", err, events)
	}
	var report struct{ OK bool }
	if check(t, b.ask("GET /v1/runs/"+run+"/verify", "", &report)); !report.OK {
		t.Error("the run does not verify")
	}
}

func cancelsElsewhere(t *testing.T, a, b, worker *node) {
	called, release := worker.hold()
	defer release()
	a.result("POST /v1/runs", `{"goal":"Pay"}`)
	run := called()
	a.result("POST /v1/runs/"+run+"/steer", `{"text":"Mind the limit."}`)
	b.result("POST /v1/runs/"+run+"/cancel", `{}`)
	a.awaitStatus(run, "cancelled")
	if steers := a.count(`SELECT count(*) FROM records WHERE position('Mind the limit' IN content) > 0`); steers != 1 {
		t.Errorf("the steer is on the record %d times", steers)
	}
}

// chatsAnywhere sends each request of one conversation to another node than the last.
func chatsAnywhere(t *testing.T, a, b, _ *node) {
	messages, runs := `{"role":"user","content":"Pay"}`, map[string]bool{}
	var run string
	for turn, n := range []*node{a, b, a} {
		response, err := n.request("POST /v1/chat/completions", `{"model":"payer","messages":[`+messages+`],"tools":[{"type":"function","function":{"name":"pay"}}]}`)
		check(t, err)
		var answer struct {
			Choices []struct{ Message json.RawMessage }
		}
		var message struct {
			Calls []struct{ ID string } `json:"tool_calls"`
		}
		err = json.NewDecoder(response.Body).Decode(&answer)
		if response.Body.Close(); err != nil || len(answer.Choices) != 1 {
			t.Fatalf("request %d: %s: %v", turn, response.Status, err)
		}
		check(t, json.Unmarshal(answer.Choices[0].Message, &message))
		for _, call := range message.Calls {
			messages += fmt.Sprintf(`,%s,{"role":"tool","tool_call_id":%q,"content":"paid"}`, answer.Choices[0].Message, call.ID)
		}
		run = response.Header.Get("Reins-Run")
		runs[run] = true
	}
	if r := b.result("GET /v1/runs/"+run, ""); len(runs) != 1 || r.Status != "completed" || r.ToolCalls != 2 {
		t.Errorf("%d runs; the last is %s after %d calls", len(runs), r.Status, r.ToolCalls)
	}
}

func sharesTokens(t *testing.T, a, b, _ *node) {
	var created struct{ Token string }
	var page struct{ Runs []engine.Result }
	check(t, a.ask("POST /v1/tokens", `{"name":"auditor","roles":["audit"]}`, &created))
	if check(t, b.ask("GET /v1/runs", "", &page, "Authorization", "Bearer "+created.Token)); len(page.Runs) == 0 {
		t.Error("the auditor sees no run")
	}
	check(t, a.ask("DELETE /v1/tokens/auditor", "", nil))
	eventually(t, func() error {
		if b.ask("GET /v1/runs", "", nil, "Authorization", "Bearer "+created.Token) == nil {
			return fmt.Errorf("node %s still takes the token", b.name)
		}
		return nil
	})
}

// drains has a worker told to stop during a call. The call finishes, and the rest of
// the run is another's.
func drains(t *testing.T, a, _, worker *node) {
	called, release := worker.hold()
	a.result("POST /v1/runs", `{"goal":"Pay"}`)
	run := called()
	a.add("next", "--no-api")
	exited := make(chan int)
	go func() { exited <- worker.stop(syscall.SIGTERM) }()
	eventually(t, func() error {
		if worker.ask("GET /readyz", "", nil) == nil {
			return fmt.Errorf("node %s is still ready", worker.name)
		}
		return nil
	})
	if release(); <-exited != 0 {
		t.Errorf("the worker ended with %v", worker.cmd.ProcessState)
	}
	a.awaitStatus(run, "completed")
	var nodes []string
	for _, e := range a.ledger() {
		if e.run == run {
			nodes = append(nodes, e.node)
		}
	}
	if diff := cmp.Diff([]string{"worker", "next"}, nodes); diff != "" {
		t.Errorf("who made the calls (-want +got):\n%s", diff)
	}
}
