package event

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"
)

// TraceID derives the id of a run's trace.
func TraceID(run string) string {
	sum := sha256.Sum256([]byte("reins/trace\n" + run))
	return hex.EncodeToString(sum[:16])
}

// Plain returns s if it looks like an identifier, and else "". What a provider
// calls a reply, a model or a call passes through it before it goes in an
// envelope, since a provider can put any words there.
func Plain(s string) string {
	odd := func(r rune) bool {
		alphanumeric := r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '0' && r <= '9'
		return !alphanumeric && !strings.ContainsRune("_-.:/@", r)
	}
	if len(s) > 128 || strings.ContainsFunc(s, odd) {
		return ""
	}
	return s
}

// Tag returns the index tag that says a run has this value of a field.
func Tag(field, value string) string { return field + ":" + value }

// Tags returns what e lets its run be found by.
func (e *Envelope) Tags() []string {
	var tags []string
	if r := e.Run; r != nil {
		if r.User != "" {
			tags = append(tags, Tag("user", r.User))
		}
		for name, value := range r.Labels {
			tags = append(tags, Tag("label", name), Tag("label", name+"="+value))
		}
	}
	for _, v := range e.Verdicts {
		tags = append(tags, Tag("rule", v.Rule))
	}
	if e.Reason != "" && e.Decision != "" {
		tags = append(tags, Tag("decision", e.Decision))
	}
	if e.Refused {
		tags = append(tags, Tag("decision", "refuse"))
	}
	return tags
}
