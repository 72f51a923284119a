package console

import (
	"bytes"
	"encoding/json"
	"fmt"
	"html"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"

	"github.com/reins/reins/internal/server/runs"
)

func TestHiddenCharactersAreNamed(t *testing.T) {
	// For each, whether prose names it too.
	for r, inProse := range map[rune]bool{
		0x7f: true, 0x85: true, 0xad: true, 0x34f: true, 0x61c: true, 0x200b: true, 0x200f: true, 0x2028: true, 0x202e: true, 0x2066: true,
		0x2800: true, 0x3164: true, 0xfeff: true, 0xe0041: true, 0xe0100: true,
		0xa0: false, 0x200d: false, 0x3000: false, 0xfe0f: false,
	} {
		name := fmt.Sprintf("U+%04X", r)
		if got := exact([]byte(`{"a` + string(r) + `": "` + string(r) + `"}`)); strings.Count(string(got), name) != 2 {
			t.Errorf("%s in arguments: %s", name, got)
		}
		if got := prose(string(r)); strings.Contains(string(got), name) != inProse {
			t.Errorf("%s in prose: %q", name, got)
		}
	}
	if text := "Grüße, שלום, 你好 🙂\n\t"; string(prose(text)) != text {
		t.Errorf("ordinary text became %q", prose(text))
	}
}

// FuzzExact reads the arguments back from the page.
func FuzzExact(f *testing.F) {
	for _, seed := range []string{
		`{"n":12345678901234567890,"f":1.10,"z":[],"a":{}}`, `{"a\"":"\\","b":"x\ny\n","c":"\\n"}`, `"</pre><b>&amp;"`, "[\"\u202e\"]", `{"cut": "<`, "", "\"\xff\"",
	} {
		f.Add([]byte(seed))
	}
	marks, ours := regexp.MustCompile(`<mark class="char">U\+(\w+)</mark>`), regexp.MustCompile(`<bdi dir="ltr"( class="key")?>|</bdi>|<span class="(line|value)">|</span>|<br>`)
	f.Fuzz(func(t *testing.T, value []byte) {
		shown := ours.ReplaceAllString(string(exact(value)), "")
		if strings.ContainsFunc(shown, hidden) {
			t.Errorf("something is hidden in %q", shown)
		}
		shown = marks.ReplaceAllStringFunc(shown, func(mark string) string {
			return string(rune(must(strconv.ParseInt(marks.FindStringSubmatch(mark)[1], 16, 32))))
		})
		if strings.Contains(shown, "<") {
			t.Errorf("markup in %q", shown)
		}
		var want, got bytes.Buffer
		if json.Compact(&want, value) != nil || !utf8.Valid(value) || !bytes.Equal(value, bytes.TrimSpace(value)) {
			return
		}
		if err := json.Compact(&got, []byte(html.UnescapeString(shown))); err != nil || got.String() != want.String() {
			t.Errorf("%s is shown as %s", value, shown)
		}
	})
}

func TestChart(t *testing.T) {
	week := spans[1]
	since := week.start(time.Date(2026, 3, 10, 23, 30, 0, 0, time.FixedZone("", -3600)))
	c := newChart(week, since, []runs.RuleCount{
		{Rule: "rare", Decision: "refuse", Period: 6, Runs: 5}, {Rule: "common", Decision: "ask_user", Period: 6, Runs: 10}, {Rule: "early", Period: 7, Runs: 99},
	})
	var got []string
	for _, b := range c.Bars {
		got = append(got, fmt.Sprintf("%s: %v+%v", b.Title, b.Y, b.Height))
	}
	if diff := cmp.Diff([]string{"Mar 11: common, ask_user, in 10 runs: 50+50", "Mar 11: rare, refuse, in 5 runs: 25+25"}, got); diff != "" {
		t.Error(diff)
	}
}
