package evidence

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/reins/reins/engine"
	"github.com/reins/reins/journal"
	"github.com/reins/reins/journal/sqlite"
)

func TestErasureLeavesNoContentInTheFiles(t *testing.T) {
	ctx, path := t.Context(), filepath.Join(t.TempDir(), "reins.db")
	// A second connection, like another process, keeps the write-ahead log in place.
	store, other := must(sqlite.Open(ctx, path)), must(sqlite.Open(ctx, path))
	defer store.Close()
	defer other.Close()
	rules := load(strings.NewReplacer("LIMIT", "1000", "No zebra.", "No.").Replace(rules), 0)
	var results []engine.Result
	for i := range 12 {
		results = append(results, story(t, store, fmt.Sprint("run", i), rules, signingKey))
	}
	if err := store.Post(ctx, "run3", []byte(marker)); err != nil {
		t.Fatal(err)
	}
	copies := func() (n int) {
		for _, name := range sqlite.Files(path) {
			text, _ := os.ReadFile(name)
			n += bytes.Count(text, []byte(marker))
		}
		return n
	}
	if copies() == 0 {
		t.Fatal("the test cannot see content")
	}

	eraser := Eraser{Store: store, By: "officer", Key: signingKey}
	for _, r := range append(results, results[0]) {
		if ids := must(eraser.Erase(ctx, r.RunID)); !slices.Equal(ids, []string{r.RunID, r.RunID + ".c3"}) {
			t.Errorf("erased %v", ids)
		}
	}
	if err := store.Purge(ctx); err != nil || copies() > 0 {
		t.Errorf("%d copies are left: %v", copies(), err)
	}

	report := VerifyStored(ctx, store, "run0", Expect{Keys: trusted, Head: results[0].Head})
	if !report.OK || report.Summary != "chain intact, decisions not derivable" || report.Status != "completed" {
		t.Errorf("got %+v", report)
	}
	var kinds []engine.EventKind
	result := must(engine.Replay(ctx, store, "run0", func(e engine.Event) { kinds = append(kinds, e.Kind) }))
	if !result.Erased || result.Answer != "" || result.ToolCalls != 3 || !slices.Contains(kinds, engine.Decided) || kinds[len(kinds)-1] != engine.Erased {
		t.Errorf("got %+v after %v", result, kinds)
	}
	if _, err := must(engine.New(engine.Config{Store: store})).Open(ctx, "run0"); !errors.Is(err, engine.ErrErased) {
		t.Errorf("opening it: %v", err)
	}
}

func TestARunAtWorkIsNotErased(t *testing.T) {
	store := new(journal.Memory)
	run := must(must(engine.New(engine.Config{Store: store})).Start(t.Context(), engine.Task{Goal: marker}))
	if _, err := (Eraser{Store: store}).Erase(t.Context(), run.ID()); !errors.Is(err, journal.ErrBusy) {
		t.Fatalf("got %v", err)
	}
	must(0, run.Close())
	must(Eraser{Store: store}.Erase(t.Context(), run.ID()))
	if r := must(engine.Replay(t.Context(), store, run.ID(), nil)); r.Status != "cancelled" {
		t.Errorf("a crashed run is %s once it is erased", r.Status)
	}
	if _, err := run.Next(t.Context()); !errors.Is(err, engine.ErrErased) {
		t.Errorf("its old handle: %v", err)
	}
}

func TestDecisionLog(t *testing.T) {
	store := new(journal.Memory)
	result := story(t, store, "a", strictPolicy(), nil)
	read := func() (entries []logEntry, text string) {
		var b bytes.Buffer
		must(0, ExportDecisions(t.Context(), &b, store, "a"))
		for line := range strings.Lines(b.String()) {
			var entry logEntry
			must(0, json.Unmarshal([]byte(line), &entry))
			entries = append(entries, entry)
		}
		return entries, b.String()
	}
	entries, text := read()
	refusal := entries[1]
	if len(entries) != 14 || refusal.DecisionID != "a:6" || refusal.Path != "reins/before_tool" || refusal.TraceID != result.TraceID ||
		refusal.Result.Rule != "money" || !bytes.Contains(refusal.Input, []byte(`"amount":900`)) || strings.Contains(text, "card 4111") {
		t.Errorf("got\n%s", text)
	}
	must(Eraser{Store: store}.Erase(t.Context(), "a"))
	if entries, text = read(); len(entries) != 14 || entries[1].Result.Decision != "refuse" || strings.Contains(text, marker) {
		t.Errorf("after erasure:\n%s", text)
	}
}
