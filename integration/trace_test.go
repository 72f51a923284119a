//go:build integration

package integration

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// The replies with calls are OpenAI's. The recordings hold no answer in words from
// OpenAI, so the closing ones are from compatible providers.
const (
	streamedCalls  = "openai-stream-parallel-calls" // get_country, get_product_name
	streamedAnswer = "groq-stream-usage-only-in-x-groq"
	plainCall      = "openai-plain-call" // get_current_weather
	plainAnswer    = "gemini-plain-text-signature"
)

func gate(tool, decision string) string {
	return fmt.Sprintf(`--context={"tool": %q, "decision": %q}`, tool, decision)
}

func TestStreamedRunWithARefusal(t *testing.T) {
	j := startJaeger(t)
	for _, protocol := range []string{"http/protobuf", "grpc"} {
		t.Run(protocol, func(t *testing.T) {
			p := newProject(t, os.DirFS("testdata/shop"))
			p.setenv(j.env(protocol)...)
			player := p.play(streamedCalls, streamedAnswer)
			r := p.result(0, "run", gate("get_product_name", "refuse"), "A confidential goal")
			if r.Answer != "Hello!" || r.ToolCalls != 1 {
				t.Errorf("answer %q after %d calls, want Hello! after 1", r.Answer, r.ToolCalls)
			}
			second := player.Requests()[1].Body
			for _, want := range []string{`"stream":true`, "Mexico", "Not this one."} {
				if !bytes.Contains(second, []byte(want)) {
					t.Errorf("the second request lacks %s:\n%s", want, second)
				}
			}

			tr := j.trace(t, r.TraceID, `
invoke_agent shop
	chat recorded
	chat recorded
	execute_tool get_country
	policy before_tool`)
			tr.named("invoke_agent shop")[0].expect(t, map[string]string{
				"reins.run.id": r.RunID, "reins.run.status": "completed", "reins.run.head": r.Head, "error": "",
			})
			tr.named("chat recorded")[0].expect(t, map[string]string{
				"gen_ai.operation.name": "chat", "span.kind": "client",
				"gen_ai.usage.input_tokens": "364", "gen_ai.usage.output_tokens": "40",
			})
			decision := tr.named("policy before_tool")[0]
			decision.expect(t, map[string]string{
				"reins.run.id": r.RunID, "gen_ai.tool.name": "get_product_name", "error": "",
				"reins.policy.point": "before_tool", "reins.policy.decision": "refuse", "reins.policy.mode": "enforce",
				"reins.policy.rule": "gate", "reins.policy.reason": "gated",
				"reins.policy.source": "policy/gate.rego:6", "reins.policy.controls": `["SEC-1"]`,
			})
			if digest := decision.attributes()["reins.policy.digest"]; !strings.HasPrefix(digest, "sha256:") {
				t.Errorf("reins.policy.digest = %q", digest)
			}

			all, err := json.Marshal(tr)
			if err != nil {
				t.Fatal(err)
			}
			for _, content := range []string{"confidential", "Mexico", "Not this one.", "Hello!"} {
				if bytes.Contains(all, []byte(content)) {
					t.Errorf("the trace holds the content %q", content)
				}
			}
		})
	}
}

func TestPausedRunIsOneTrace(t *testing.T) {
	j := startJaeger(t)
	for _, protocol := range []string{"http/protobuf", "grpc"} {
		t.Run(protocol, func(t *testing.T) {
			p := newProject(t, os.DirFS("testdata/shop"))
			p.setenv(j.env(protocol)...)
			turnStreamingOff(t, p)
			player := p.play(plainCall, plainAnswer)

			paused := p.result(4, "run", gate("get_current_weather", "ask_user"), "The weather in Boston?")
			tr := j.trace(t, paused.TraceID, `
invoke_agent shop
	chat recorded
	policy before_tool`)
			tr.named("invoke_agent shop")[0].expect(t, map[string]string{"reins.run.status": "waiting_user", "error": ""})
			tr.named("policy before_tool")[0].expect(t, map[string]string{"reins.policy.decision": "ask_user", "reins.policy.rule": "gate"})

			done := p.result(0, "resume", paused.RunID, "--approve")
			if done.TraceID != paused.TraceID || done.Answer != "The current time is Noon." {
				t.Errorf("resumed as trace %s with %q, want trace %s and the recorded answer", done.TraceID, done.Answer, paused.TraceID)
			}
			if first := player.Requests()[0].Body; bytes.Contains(first, []byte(`"stream":true`)) {
				t.Errorf("a stream was asked for:\n%s", first)
			}
			tr = j.trace(t, paused.TraceID, `
invoke_agent shop
	chat recorded
	invoke_agent shop
		chat recorded
		execute_tool get_current_weather
		policy before_tool
	policy before_tool
	wait_user`)
			tr.named("wait_user")[0].expect(t, map[string]string{"reins.question.id": paused.Question.ID, "reins.reply.kind": "approve"})
			tr.named("invoke_agent shop")[1].expect(t, map[string]string{"reins.run.status": "completed", "reins.run.head": done.Head})
		})
	}
}

func turnStreamingOff(t *testing.T, p *project) {
	t.Helper()
	path := filepath.Join(p.dir, "reins.yaml")
	config, err := os.ReadFile(path)
	if err == nil {
		err = os.WriteFile(path, bytes.Replace(config, []byte("name: recorded"), []byte("name: recorded, stream: false"), 1), 0o666)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func TestSearchByRule(t *testing.T) {
	j := startJaeger(t)
	p := newProject(t, os.DirFS("testdata/shop"))
	p.setenv(j.env("http/protobuf")...)
	p.play(plainCall, plainAnswer, plainCall)

	free := p.result(0, "run", gate("another_tool", "refuse"), "The weather in Boston?")
	j.trace(t, free.TraceID, `
invoke_agent shop
	chat recorded
	chat recorded
	execute_tool get_current_weather`)
	aborted := p.result(6, "run", gate("get_current_weather", "abort_for_safety"), "The weather in Boston?")
	j.trace(t, aborted.TraceID, `
invoke_agent shop
	chat recorded
	policy before_tool`)

	if diff := cmp.Diff([]string{aborted.TraceID}, j.search(t, "reins.policy.rule=gate")); diff != "" {
		t.Errorf("traces where the rule spoke (-want +got):\n%s", diff)
	}
	if found := j.search(t, "gen_ai.agent.name=shop"); !slices.Contains(found, free.TraceID) {
		t.Errorf("traces of the agent = %v, want %s among them", found, free.TraceID)
	}
}

func TestPolicyErrorIsAnErrorSpan(t *testing.T) {
	j := startJaeger(t)
	p := newProject(t, os.DirFS("testdata/shop"))
	p.setenv(j.env("http/protobuf")...)
	p.play(plainCall, plainAnswer)

	r := p.result(5, "run", gate("get_current_weather", "no_such_decision"), "The weather in Boston?")
	tr := j.trace(t, r.TraceID, `
invoke_agent shop
	chat recorded
	finalizer
	policy before_tool`)
	tr.named("policy before_tool")[0].expect(t, map[string]string{
		"error": "true", "reins.policy.decision": "blocked", "reins.policy.rule": "gate", "reins.policy.reason": "policy_error",
	})
}
