package script_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/reins/reins/model"
	"github.com/reins/reins/model/script"
)

func load(t *testing.T, text string) (*script.Model, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "s.yaml")
	if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
		t.Fatal(err)
	}
	return script.Load(path)
}

func mustLoad(t *testing.T, text string) *script.Model {
	t.Helper()
	m, err := load(t, text)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func TestWhichReplyIsPlayed(t *testing.T) {
	m := mustLoad(t, `
replies:
  - text: first
  - text: last
    cases: [{when: red, text: stop}, {when: green, text: go}]
finalizer: [{text: closing}]`)
	user := func(text string) model.Message { return model.Message{Role: model.RoleUser, Text: text} }
	for _, c := range []struct {
		name    string
		request model.Request
		want    string
	}{
		{"in order", model.Request{}, "first"},
		{"the last repeats", model.Request{Index: 9}, "last"},
		{"a case", model.Request{Index: 1, Messages: []model.Message{user("it is green")}}, "go"},
		{"the first case wins", model.Request{Index: 1, Messages: []model.Message{user("red"), user("green")}}, "stop"},
		{"only new messages count", model.Request{Index: 1, Messages: []model.Message{user("red"), {Role: model.RoleAssistant}}}, "last"},
		{"another purpose", model.Request{Purpose: model.ForFinalizer}, "closing"},
		{"a purpose without replies", model.Request{Purpose: model.ForController}, ""},
	} {
		if got, err := m.Generate(t.Context(), c.request); err != nil || got.Text != c.want {
			t.Errorf("%s: got %q, %v, want %q", c.name, got.Text, err, c.want)
		}
	}
}

func TestAReplyIsStreamedAndReturned(t *testing.T) {
	m := mustLoad(t, `
- text: Let me look.
  usage: {input_tokens: 3, output_tokens: 4}
  tool_calls: [{name: a, id: x, arguments: {n: 1}}, {name: b}, {name: c, arguments: '{"cut'}]`)
	var streamed strings.Builder
	got, err := m.Generate(t.Context(), model.Request{Stream: func(d model.Delta) { streamed.WriteString(d.Text) }})
	want := model.Reply{
		Text: "Let me look.", Stop: model.StopCalls, Usage: model.Usage{InputTokens: 3, OutputTokens: 4},
		Calls: []model.Call{{ID: "x", Name: "a", Arguments: `{"n":1}`}, {Name: "b", Arguments: "{}"}, {Name: "c", Arguments: `{"cut`}},
	}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("%v (-want +got):\n%s", err, diff)
	}
	if streamed.String() != want.Text {
		t.Errorf("streamed %q, want %q", streamed.String(), want.Text)
	}
	if name := m.Describe().Name; name != "script:s.yaml" {
		t.Errorf("the model is named %q, want script:s.yaml", name)
	}
}

func TestFailures(t *testing.T) {
	m := mustLoad(t, "- error: quota")
	_, err := m.Generate(t.Context(), model.Request{})
	if e, ok := errors.AsType[*model.Error](err); !ok || e.Kind != model.Quota {
		t.Errorf("got %v, want a quota error", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := m.Generate(ctx, model.Request{}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want the context's error", err)
	}
}

func TestBadScripts(t *testing.T) {
	for text, want := range map[string]string{
		"":                                  "has no replies",
		"- txet: a":                         `s.yaml:1: [0]: unknown key "txet"`,
		"- error: boom":                     `unknown value "boom"`,
		"- tool_calls: [{id: a}]":           "name is missing",
		"- {when: a, text: b}":              "when belongs in a case",
		"- {text: a, cases: [{text: b}]}":   "a case needs when",
		"- cases: [{when: a, cases: [{}]}]": "a case needs when",
	} {
		if _, err := load(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}
