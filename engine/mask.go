package engine

import (
	"strings"
)

const shortestSecret = 8

func newMasker(secrets []string) *strings.Replacer {
	var pairs []string
	for _, secret := range secrets {
		if len(secret) >= shortestSecret {
			pairs = append(pairs, secret, "[masked]")
		}
	}
	if pairs == nil {
		return nil
	}
	return strings.NewReplacer(pairs...)
}

// clean readies text from outside for the record. It must be valid UTF-8, or the
// stored event would differ from the one that was applied.
func (e *Engine) clean(text string) string {
	if e.masker != nil {
		text = e.masker.Replace(text)
	}
	return strings.ToValidUTF8(text, "\ufffd")
}

func (e *Engine) cleanAll(texts []string) []string {
	var cleaned []string
	for _, text := range texts {
		cleaned = append(cleaned, e.clean(text))
	}
	return cleaned
}
