package taskstate

import (
	"cmp"
	"slices"
	"strings"
)

// outcome is what the verdicts at one point come to.
type outcome struct {
	// run is the strictest verdict about the run. Its message joins those of
	// all the verdicts that speak to the same reader.
	run Verdict
	// refusal is the first refusal with the messages of all, or nil.
	refusal *Verdict
	// notes are the instructions to the model.
	notes []string
	// asks are the open questions, and rest is what holds without them.
	asks []Verdict
	rest Verdict
	// enforced are the verdicts that took effect.
	enforced []Verdict
}

// merge combines enforced verdicts, in an order that does not matter.
func merge(verdicts []Verdict) outcome {
	slices.SortFunc(verdicts, func(a, b Verdict) int {
		return cmp.Or(
			cmp.Compare(b.Decision.strictness(), a.Decision.strictness()),
			cmp.Compare(a.Rule, b.Rule), cmp.Compare(a.Reason, b.Reason), cmp.Compare(a.Message, b.Message),
		)
	})
	var o outcome
	if refusals := only(verdicts, Refuse); len(refusals) > 0 {
		o.refusal, o.enforced = &refusals[0], slices.Clone(refusals)
		o.refusal.Message = joinMessages(refusals)
	} else {
		o.asks = only(verdicts, AskUser)
	}
	o.notes = messages(only(verdicts, Continue))

	o.rest = Verdict{Decision: Continue}
	if rest := only(verdicts, Abort, Block, Finalize, Continue); len(rest) > 0 {
		o.rest = rest[0]
		if d := o.rest.Decision; d == Block || d == Finalize {
			o.rest.Message = joinMessages(only(rest, Block, Finalize))
		} else {
			o.rest.Message = joinMessages(only(rest, d))
		}
	}

	o.run = o.rest
	if len(o.asks) > 0 && o.rest.Decision.strictness() < AskUser.strictness() {
		o.run = o.asks[0]
		o.run.Message = joinMessages(o.asks)
	}
	o.enforced = append(o.enforced, only(verdicts, o.run.Decision)...)
	return o
}

// label returns the verdict that names the outcome in the record.
func (o outcome) label() Verdict {
	if o.refusal != nil && o.run.Decision == Continue {
		return *o.refusal
	}
	return o.run
}

func only(verdicts []Verdict, decisions ...Decision) []Verdict {
	var kept []Verdict
	for _, v := range verdicts {
		if slices.Contains(decisions, v.Decision) {
			kept = append(kept, v)
		}
	}
	return kept
}

func messages(verdicts []Verdict) []string {
	var texts []string
	for _, v := range verdicts {
		texts = addText(texts, v.Message)
	}
	return texts
}

func joinMessages(verdicts []Verdict) string { return strings.Join(messages(verdicts), "\n") }

// addText appends text unless it is blank or there already.
func addText(texts []string, text string) []string {
	if blank(text) || slices.Contains(texts, text) {
		return texts
	}
	return append(texts, text)
}

func blank(text string) bool { return strings.TrimSpace(text) == "" }
