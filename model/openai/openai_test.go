package openai_test

import (
	"context"
	"fmt"
	"math"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/reins/reins/internal/wiretest"
	"github.com/reins/reins/model"
	"github.com/reins/reins/model/openai"
)

func Example() {
	server := httptest.NewServer(wiretest.Recording{
		Body: `{"choices":[{"message":{"content":"Hello."},"finish_reason":"stop"}]}`,
	})
	defer server.Close()

	m, err := openai.New(openai.Config{Name: "qwen3", BaseURL: server.URL + "/v1"})
	if err != nil {
		fmt.Println(err)
		return
	}
	reply, err := m.Generate(context.Background(), model.Request{
		Messages: []model.Message{{Role: model.RoleUser, Text: "Say hello."}},
	})
	fmt.Println(reply.Text, reply.Stop, err)
	// Output: Hello. stop <nil>
}

func TestNewRejects(t *testing.T) {
	tests := []struct {
		cfg  openai.Config
		says string
	}{
		{openai.Config{}, "name is empty"},
		{openai.Config{Name: "m", BaseURL: "localhost:11434/v1"}, "base URL"},
		{openai.Config{Name: "m", BaseURL: "http://me:SECRET@a b/"}, "base URL"},
		{openai.Config{Name: "m", BaseURL: "http://llm.test:99999"}, "port"},
		{openai.Config{Name: "m", APIKey: "SECRET\n"}, "newline"},
		{openai.Config{Name: "m", APIKey: " SECRET"}, "white space"},
		{openai.Config{Name: "m", APIKey: "SECRET…"}, "ASCII"},
		{openai.Config{Name: "m", Temperature: new(math.NaN())}, "temperature"},
		{openai.Config{Name: "m", MaxTokens: -1}, "max tokens"},
	}
	for _, tt := range tests {
		_, err := openai.New(tt.cfg)
		if err == nil || !strings.Contains(err.Error(), tt.says) || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("New(%+v) = %v, want an error about %q without the secret", tt.cfg, err, tt.says)
		}
	}
}

func TestDescribe(t *testing.T) {
	for base, want := range map[string]model.Info{
		"":                         {Provider: "openai", Host: "api.openai.com", Port: 443},
		"https://api.groq.com/v1":  {Provider: "groq", Host: "api.groq.com", Port: 443},
		"http://notgroq.com":       {Provider: "openai", Host: "notgroq.com", Port: 80},
		"http://me:pw@[::1]:8080/": {Provider: "openai", Host: "::1", Port: 8080},
	} {
		m, err := openai.New(openai.Config{Name: "m", BaseURL: base})
		if err != nil {
			t.Fatal(err)
		}
		want.Name = "m"
		if diff := cmp.Diff(want, m.Describe()); diff != "" {
			t.Errorf("%q (-want +got):\n%s", base, diff)
		}
	}
}
