//go:build integration

package integration

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// trace is a trace as Jaeger's query API gives it.
type trace struct {
	ID    string `json:"traceID"`
	Spans []span `json:"spans"`
}

type span struct {
	ID         string `json:"spanID"`
	Name       string `json:"operationName"`
	Start      int64  `json:"startTime"`
	References []struct {
		SpanID string `json:"spanID"`
	} `json:"references"`
	Tags []tag `json:"tags"`
	Logs []struct {
		Fields []tag `json:"fields"`
	} `json:"logs"`
}

type tag struct {
	Key   string          `json:"key"`
	Value json.RawMessage `json:"value"`
}

func (s span) parent() string {
	if len(s.References) == 0 {
		return ""
	}
	return s.References[0].SpanID
}

func (s span) attributes() map[string]string {
	attributes := map[string]string{}
	for _, tag := range s.Tags {
		var text string
		if json.Unmarshal(tag.Value, &text) != nil {
			text = string(tag.Value)
		}
		attributes[tag.Key] = text
	}
	return attributes
}

// expect checks the attributes in want, where "" means absent.
func (s span) expect(t *testing.T, want map[string]string) {
	t.Helper()
	all, got := s.attributes(), map[string]string{}
	for key := range maps.Keys(want) {
		got[key] = all[key]
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("attributes of %q (-want +got):\n%s", s.Name, diff)
	}
}

// named returns the spans with a name, the earliest first.
func (tr trace) named(name string) []span {
	spans := slices.DeleteFunc(slices.Clone(tr.Spans), func(s span) bool { return s.Name != name })
	slices.SortFunc(spans, func(a, b span) int { return int(a.Start - b.Start) })
	return spans
}

// hasTree compares the spans with an outline of names, indented by tabs. Siblings
// are in order of name, since several can start in one microsecond, and then of start.
func (tr trace) hasTree(want string) error {
	spans := slices.SortedFunc(slices.Values(tr.Spans), func(a, b span) int {
		if a.Name == b.Name {
			return int(a.Start - b.Start)
		}
		return strings.Compare(a.Name, b.Name)
	})
	var lines []string
	var outline func(parent, indent string)
	outline = func(parent, indent string) {
		for _, s := range spans {
			if s.parent() == parent {
				lines = append(lines, indent+s.Name)
				outline(s.ID, indent+"\t")
			}
		}
	}
	outline("", "")
	if orphans := len(spans) - len(lines); orphans != 0 {
		return fmt.Errorf("%d of %d spans hang from a missing parent", orphans, len(spans))
	}
	if diff := cmp.Diff(strings.Split(strings.TrimSpace(want), "\n"), lines); diff != "" {
		return fmt.Errorf("span tree (-want +got):\n%s", diff)
	}
	return nil
}
