package openai

import (
	"net/http"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/reins/reins/internal/wiretest"
	"github.com/reins/reins/model"
)

func TestRecordings(t *testing.T) {
	for _, rec := range wiretest.All(t) {
		t.Run(rec.Name, func(t *testing.T) {
			// Ask for each form, since a server may ignore what was asked.
			for _, stream := range []bool{true, false} {
				reply, err := generate(t, serve(t, Config{Name: rec.Model, Stream: stream}, rec), model.Request{})
				if rec.Expect.Error {
					e := asError(t, err)
					t.Log(e)
					if !slices.Contains(rec.Expect.Kinds, e.Kind) {
						t.Errorf("got %v, want a kind in %v", e, rec.Expect.Kinds)
					}
					continue
				}
				if err != nil {
					t.Fatal(err)
				}
				got := wiretest.Expect{
					Text:         reply.Text,
					FinishReason: reply.RawStop,
					InputTokens:  reply.Usage.InputTokens,
					OutputTokens: reply.Usage.OutputTokens,
				}
				for _, c := range reply.Calls {
					got.Calls = append(got.Calls, wiretest.Call{Name: c.Name, Arguments: c.Arguments})
				}
				if diff := cmp.Diff(rec.Expect, got, cmpopts.EquateEmpty()); diff != "" {
					t.Errorf("(-want +got):\n%s", diff)
				}
			}
		})
	}
}

// A reply cut anywhere either fails as a network error or has lost nothing
// but its usage.
func TestRecordingsCutShort(t *testing.T) {
	for _, rec := range wiretest.All(t) {
		if rec.Status != http.StatusOK || rec.Expect.Error {
			continue
		}
		t.Run(rec.Name, func(t *testing.T) {
			want, _ := generate(t, canned(t, Config{}, rec.Body), model.Request{})
			for n := 0; n < len(rec.Body); n += 1 + len(rec.Body)/60 {
				got, err := generate(t, canned(t, Config{}, rec.Body[:n]), model.Request{})
				if err != nil {
					if e := asError(t, err); e.Kind != model.Network {
						t.Fatalf("cut at %d: %v", n, e)
					}
				} else if diff := cmp.Diff(want, got, cmpopts.IgnoreFields(model.Reply{}, "Usage")); diff != "" {
					t.Fatalf("cut at %d (-want +got):\n%s", n, diff)
				}
			}
		})
	}
}
