package mcp

import (
	"bytes"
	"strings"
	"sync"
)

// tail keeps the last maxQuote bytes written to it. It is safe for concurrent use.
type tail struct {
	mu   sync.Mutex
	text []byte
	cut  bool
}

func (t *tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.cut = t.cut || len(t.text)+len(p) > maxQuote
	t.text = append(t.text, p[max(0, len(p)-maxQuote):]...)
	t.text = t.text[max(0, len(t.text)-maxQuote):]
	return len(p), nil
}

// String leaves out a line that was cut: half of a secret would not be masked.
func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	text := t.text
	if t.cut {
		_, text, _ = bytes.Cut(text, []byte("\n"))
	}
	return strings.ToValidUTF8(string(text), "\uFFFD")
}
