package evidence

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"
	"iter"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/reins/reins/journal"
)

// maxLine is far more than a record under the default limits can take.
const maxLine = 1 << 30

// scan splits an export into lines. A shell on Windows saves what it is piped as
// UTF-16, with its own line ends.
func scan(r io.Reader) *bufio.Scanner {
	lines := bufio.NewScanner(transform.NewReader(r, unicode.BOMOverride(encoding.Nop.NewDecoder())))
	lines.Buffer(nil, maxLine)
	return lines
}

// EachRun calls visit with the records of each run in an export, unchecked.
func EachRun(r io.Reader, visit func(run string, records iter.Seq2[journal.Record, error]) error) error {
	lines := scan(r)
	var current line
	var err error
	// advance moves on to the next record, and reports whether there is one.
	advance := func() bool {
		for current = (line{}); err == nil && current.Type != recordLine && current.Type != endLine; {
			if !lines.Scan() {
				err = cmp.Or(lines.Err(), errors.New("the export is cut short"))
			} else if len(lines.Bytes()) > 0 {
				current, err = readLine(bytes.Clone(lines.Bytes()))
			}
		}
		return err == nil && current.Type == recordLine
	}
	for more := advance(); more; {
		run := current.Run
		failed := visit(run, func(yield func(journal.Record, error) bool) {
			for more && current.Run == run && yield(current.record(), nil) {
				more = advance()
			}
		})
		if failed != nil {
			return failed
		}
	}
	return err
}
