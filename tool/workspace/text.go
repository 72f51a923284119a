package workspace

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"unicode/utf8"
)

const (
	// sniffBytes is how much of a file decides whether it is text.
	sniffBytes = 8 << 10
	// noteBytes is the room that a partial result keeps for saying so.
	noteBytes = 256
	bom       = "\uFEFF"
)

func isBinary(head []byte) bool {
	return bytes.IndexByte(head[:min(len(head), sniffBytes)], 0) >= 0
}

// sniff returns the start of r without consuming it.
func sniff(r *bufio.Reader) ([]byte, error) {
	head, err := r.Peek(sniffBytes)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return head, err
}

// skipLine consumes the rest of a line of any length. It returns io.EOF if no
// newline ends it.
func skipLine(r *bufio.Reader) error {
	for {
		if _, err := r.ReadSlice('\n'); !errors.Is(err, bufio.ErrBufferFull) {
			return err
		}
	}
}

// runeStart moves i back to where the character at text[i] starts.
func runeStart(text []byte, i int) int {
	for j := i; j >= 0 && j > i-utf8.UTFMax; j-- {
		if j == len(text) || utf8.RuneStart(text[j]) {
			return j
		}
	}
	return i
}

func validUTF8(text []byte) string { return string(bytes.ToValidUTF8(text, []byte("\uFFFD"))) }

// roomBeforeNote is how much of a result's limit is left beside a note.
func roomBeforeNote(limit int) int { return max(limit-noteBytes, limit/4) }
