package taskstate

import (
	"crypto/sha256"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/reins/reins/internal/facts"
)

// longestCycle bounds the work per batch.
const longestCycle = 8

type digest = [sha256.Size]byte

// repeatLog is what [facts.Repeats] is kept from. The zero value is an empty log.
type repeatLog struct {
	// calls and batches hold the latest outcome for each signature.
	calls   map[string]digest
	batches map[string]streak
	// recent holds the latest batches, newest first.
	recent []pastBatch
	// echoes[i] counts the batches in a row that equalled the one i+1 before them.
	echoes [longestCycle]int
}

// streak is an outcome, and how many times in a row it has come.
type streak struct {
	outcome digest
	times   int
}

type pastBatch struct {
	signature string
	tools     []string
}

// forgetRepeats makes whatever comes next new.
func (s *State) forgetRepeats() {
	s.calls.repeats, s.facts.Repeats = repeatLog{}, facts.Repeats{}
}

// recallBatch looks up the earlier runs of a batch that is yet to run.
func (s *State) recallBatch(signature string) {
	s.facts.Repeats.SameResults = s.calls.repeats.batches[signature].times
}

// noteBatch takes a finished batch. It must see final observations only: a count
// made from a withheld result would tell later rules something about it.
func (s *State) noteBatch(results []*facts.Observation) {
	log, f := &s.calls.repeats, &s.facts.Repeats
	if log.calls == nil {
		log.calls, log.batches, f.Tools = map[string]digest{}, map[string]streak{}, map[string]facts.Tally{}
	}
	var signature strings.Builder
	var tools []string
	var outcomes []byte
	f.StaleBatches++
	for _, o := range results {
		c, outcome := o.Call, outcomeOf(o)
		repeated := log.calls[c.Signature] == outcome
		log.calls[c.Signature] = outcome
		if !repeated {
			f.StaleBatches = 0
		}
		if c.Attempts > 0 {
			f.Tools[c.Name] = tallied(f.Tools[c.Name], o.Status, repeated)
		}
		signature.WriteString(c.Signature)
		tools, outcomes = append(tools, c.Name), append(outcomes, outcome[:]...)
	}
	batch := pastBatch{signature.String(), tools}
	f.SameResults = log.extendStreak(batch.signature, sha256.Sum256(outcomes))
	f.Cycle = log.extendCycle(batch)
}

func outcomeOf(o *facts.Observation) digest {
	h := sha256.New()
	_, _ = fmt.Fprintln(h, o.Status, len(o.Result))
	_, _ = io.WriteString(h, o.Result)
	for _, image := range o.Images {
		_, _ = fmt.Fprintln(h, len(image.Data))
		h.Write(image.Data)
	}
	return digest(h.Sum(nil))
}

func tallied(t facts.Tally, status string, repeated bool) facts.Tally {
	t.Calls++
	if status == facts.Error {
		t.Failed++
	} else if status == facts.OK && repeated {
		t.Repeated++
	}
	return t
}

func (l *repeatLog) extendStreak(signature string, outcome digest) int {
	s := l.batches[signature]
	if s.outcome != outcome {
		s = streak{outcome: outcome}
	}
	s.times++
	l.batches[signature] = s
	return s.times
}

// extendCycle returns the cycle that the batches up to this one have followed for
// longest. That tells A-A-B-A-A-B-A-A from the A-A at its end, and A-B-A-B from
// its multiples.
func (l *repeatLog) extendCycle(batch pastBatch) facts.Cycle {
	length, longest := 0, 0
	for i, earlier := range l.recent {
		if l.echoes[i]++; earlier.signature != batch.signature {
			l.echoes[i] = 0
		}
		if l.echoes[i] > max(i, longest) {
			length, longest = i+1, l.echoes[i]
		}
	}
	l.recent = slices.Insert(l.recent[:min(len(l.recent), longestCycle-1)], 0, batch)
	if length < 2 {
		return facts.Cycle{}
	}
	var tools []string
	for _, b := range l.recent[:length] {
		tools = append(tools, b.tools...)
	}
	slices.Sort(tools)
	return facts.Cycle{Length: length, Batches: length + longest, Tools: slices.Compact(tools)}
}
