package tool_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/reins/reins/tool"
)

type input struct {
	Order int    `json:"order" jsonschema:"The order's number."`
	Note  string `json:"note,omitempty"`
}

func returning[Out any](out Out, err error) tool.Tool {
	return tool.Func(tool.Spec{Name: "t"}, func(context.Context, input) (Out, error) { return out, err })
}

func TestFuncDerivesTheSchema(t *testing.T) {
	type schema struct {
		Type, Description    string
		Properties           map[string]schema
		Required             []string
		AdditionalProperties *bool
	}
	var got schema
	if err := json.Unmarshal(returning("", nil).Spec().Parameters, &got); err != nil {
		t.Fatal(err)
	}
	want := schema{
		Type: "object",
		Properties: map[string]schema{
			"order": {Type: "integer", Description: "The order's number."},
			"note":  {Type: "string"},
		},
		Required:             []string{"order"},
		AdditionalProperties: new(false),
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("schema (-want +got):\n%s", diff)
	}
}

func TestFuncKeepsAGivenSpec(t *testing.T) {
	spec := tool.Spec{Name: "t", Parameters: []byte(`{"type":"object"}`), Effect: tool.Read, Idempotent: true}
	got := tool.Func(spec, func(context.Context, input) (string, error) { return "", nil }).Spec()
	if diff := cmp.Diff(spec, got); diff != "" {
		t.Errorf("spec (-want +got):\n%s", diff)
	}
}

func TestFuncResults(t *testing.T) {
	written := tool.Result{Text: "wrote", Artifacts: []string{"a.txt"}}
	failure := errors.New("declined")
	tests := []struct {
		name    string
		tool    tool.Tool
		want    tool.Result
		wantErr string
	}{
		{"string", returning(`"as is"`, nil), tool.Result{Text: `"as is"`}, ""},
		{"result", returning(written, nil), written, ""},
		{"JSON", returning(input{1, "a<b"}, nil), tool.Result{Text: `{"order":1,"note":"a<b"}`}, ""},
		{"failure", returning(input{}, failure), tool.Result{}, "declined"},
		{"failure with artifacts", returning(written, failure), written, "declined"},
		{"not JSON", returning(math.NaN(), nil), tool.Result{}, "the tool ran"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			got, err := tt.tool.Run(t.Context(), []byte(`{"order":1}`))
			if (err != nil) != (tt.wantErr != "") || !strings.Contains(fmt.Sprint(err), tt.wantErr) {
				t.Errorf("error = %v, want %q", err, tt.wantErr)
			}
			if diff := cmp.Diff(tt.want, got); diff != "" {
				t.Errorf("result (-want +got):\n%s", diff)
			}
		})
	}
}

func TestFuncDoesNotRunOnArgumentsThatDoNotFit(t *testing.T) {
	if got, err := returning("ran", nil).Run(t.Context(), []byte(`{"order":"one"}`)); err == nil || got.Text != "" {
		t.Errorf("Run = %q, %v", got.Text, err)
	}
}

func TestFuncPanicsOnInputThatIsNoObject(t *testing.T) {
	defer func() {
		if got := fmt.Sprint(recover()); !strings.Contains(got, "tool.Func count") {
			t.Errorf("panic = %s, want one that names the tool", got)
		}
	}()
	tool.Func(tool.Spec{Name: "count"}, func(context.Context, int) (string, error) { return "", nil })
}

func TestCallFrom(t *testing.T) {
	call := tool.Call{RunID: "r", ID: "c", MaxResultBytes: 7}
	got := []tool.Call{tool.CallFrom(t.Context()), tool.CallFrom(tool.WithCall(t.Context(), call))}
	if diff := cmp.Diff([]tool.Call{{MaxResultBytes: tool.DefaultMaxResultBytes}, call}, got); diff != "" {
		t.Errorf("calls (-want +got):\n%s", diff)
	}
}
