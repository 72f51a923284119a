package openai

import (
	"cmp"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/reins/reins/model"
)

func newModel(t testing.TB, cfg Config) *Model {
	t.Helper()
	cfg.Name = cmp.Or(cfg.Name, "m")
	m, err := New(cfg)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

// serve returns a Model that talks to h on loopback.
func serve(t testing.TB, cfg Config, h http.Handler) *Model {
	t.Helper()
	s := httptest.NewServer(h)
	t.Cleanup(s.Close)
	cfg.BaseURL = s.URL + "/v1"
	return newModel(t, cfg)
}

type transport func(*http.Request) (*http.Response, error)

func (f transport) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// mocked returns a Model that opens no socket, whatever its base URL.
func mocked(t testing.TB, cfg Config, f transport) *Model {
	t.Helper()
	cfg.BaseURL = cmp.Or(cfg.BaseURL, "http://llm.test/v1")
	cfg.HTTPClient = &http.Client{Transport: f}
	return newModel(t, cfg)
}

func answer(body io.Reader) transport {
	return func(*http.Request) (*http.Response, error) {
		return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(body)}, nil
	}
}

func handle(h http.Handler) transport {
	return func(r *http.Request) (*http.Response, error) {
		w := httptest.NewRecorder()
		h.ServeHTTP(w, r)
		resp := w.Result()
		resp.Request = r
		return resp, nil
	}
}

// canned returns a Model good for one answer.
func canned(t testing.TB, cfg Config, body string) *Model {
	t.Helper()
	return mocked(t, cfg, answer(strings.NewReader(body)))
}

// generate calls m and checks that the deltas add up to the reply.
func generate(t testing.TB, m *Model, req model.Request) (model.Reply, error) {
	t.Helper()
	var text, reasoning strings.Builder
	arguments := map[int]string{}
	req.Stream = func(d model.Delta) {
		set := 0
		for _, ok := range []bool{d.Text != "", d.Reasoning != "", d.Call != nil} {
			if ok {
				set++
			}
		}
		if set != 1 {
			t.Errorf("delta %+v sets %d fields, want 1", d, set)
		}
		text.WriteString(d.Text)
		reasoning.WriteString(d.Reasoning)
		if d.Call != nil {
			arguments[d.CallIndex] += d.Call.Arguments
		}
	}
	reply, err := m.Generate(t.Context(), req)
	if text.String() != reply.Text || reasoning.String() != reply.Reasoning {
		t.Errorf("deltas gave text %q and reasoning %q; reply is %+v", &text, &reasoning, reply)
	}
	for i, c := range reply.Calls {
		if arguments[i] != c.Arguments {
			t.Errorf("deltas gave call %d the arguments %q, want %q", i, arguments[i], c.Arguments)
		}
	}
	return reply, err
}

func asError(t testing.TB, err error) *model.Error {
	t.Helper()
	e, ok := errors.AsType[*model.Error](err)
	if !ok {
		t.Fatalf("got error %v, want a *model.Error", err)
	}
	return e
}

const (
	done    = "data: [DONE]\n\n"
	plainHi = `{"choices":[{"message":{"content":"hi"},"finish_reason":"stop"}]}`
)

func event(data string) string { return "data: " + data + "\n\n" }

// deltas returns an event for each delta.
func deltas(ds ...string) string {
	var b strings.Builder
	for _, d := range ds {
		b.WriteString(event(`{"choices":[{"delta":` + d + `}]}`))
	}
	return b.String()
}

func finish(reason string) string {
	return event(`{"choices":[{"delta":{},"finish_reason":"` + reason + `"}]}`)
}

func plain(message string) string { return `{"choices":[{"message":` + message + `}]}` }

func asMessage(r model.Reply) model.Message {
	return model.Message{Role: model.RoleAssistant, Text: r.Text, Calls: r.Calls, Reasoning: r.Reasoning, Echo: r.Echo}
}

// checkError also checks that the message is one short, printable line.
func checkError(t testing.TB, err error, kind model.ErrorKind, says string) {
	t.Helper()
	e := asError(t, err)
	if e.Kind != kind || !strings.Contains(e.Message, says) {
		t.Errorf("got %q, want kind %s saying %q", e, kind, says)
	}
	if len(e.Message) > 500 || !utf8.ValidString(e.Message) || strings.ContainsFunc(e.Message, unicode.IsControl) {
		t.Errorf("message is not a short line: %q", e.Message)
	}
}
