package recording

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/reins/reins/internal/event"
	"github.com/reins/reins/journal"
	"github.com/reins/reins/taskstate"
)

// Stored returns the entry of a run in a store.
func Stored(ctx context.Context, store journal.Store, id string) Entry {
	return Entry{Source: id, Decode: func() ([]*Run, error) {
		var records []journal.Record
		var head journal.Head
		for r, err := range store.Read(ctx, id, 0) {
			if err == nil {
				err = journal.Check(id, head, r)
			}
			if err != nil {
				return nil, fmt.Errorf("record %d: %w", head.Seq+1, err)
			}
			records, head = append(records, r), r.Head()
		}
		return decodeRecords(records)
	}}
}

func decodeRecords(records []journal.Record) ([]*Run, error) {
	r := new(Run)
	for _, record := range records {
		e, err := event.Decode(record.Envelope, record.Content)
		switch {
		case err != nil:
			return nil, fmt.Errorf("record %d: %w", record.Seq, err)
		case e.Type == event.Erased:
			return nil, errors.New("its content was erased, so no decision can be derived")
		}
		r.Events = append(r.Events, e)
	}
	if len(r.Events) < 2 || r.Events[0].Run == nil {
		return nil, errors.New("its first records are missing")
	}
	r.ID, r.Parent, r.Success = r.Events[0].Run.ID, r.Events[0].Run.Parent, endedWell(r.Events[len(r.Events)-1])
	return []*Run{r}, nil
}

// endedWell stands in for a label, which a record does not have: a run that gave its
// own answer is one that no rule should have stopped.
func endedWell(last *event.Event) *bool {
	switch taskstate.Status(last.Status) {
	case taskstate.Completed:
		return new(!last.Partial)
	case taskstate.Blocked, taskstate.AbortedSafety:
		return new(false)
	}
	return nil
}

// exportLine is what a backtest needs of a line of an export. Checking one is the
// job of package evidence.
type exportLine struct {
	Type     string          `json:"type"`
	Run      string          `json:"run"`
	Seq      int64           `json:"seq"`
	Envelope json.RawMessage `json:"envelope"`
	Content  json.RawMessage `json:"content"`
}

const (
	exportHeader = "reins_export"
	exportStart  = `{"type":"` + exportHeader + `"`
)

func isExport(text []byte) bool {
	var l struct{ Type string }
	return json.Unmarshal(text, &l) == nil && l.Type == exportHeader
}

// export holds the records of one of an export's runs, which begin at line.
type export struct {
	run     string
	line    int
	records []journal.Record
	err     error
}

func (f *file) exportLine(text []byte, line int) {
	var l exportLine
	switch err := json.Unmarshal(text, &l); {
	case err != nil && f.export == nil:
		f.emit(broken(place(f.name, line), explain(err, text, line)))
	case err != nil:
		f.export.err = explain(err, text, line)
	case l.Type == exportHeader:
		f.endExport(errors.New("the export is cut short: it has no end line"))
		f.export = &export{run: l.Run, line: line}
	case l.Type == "end":
		f.endExport(nil)
	case l.Type == "record":
		if l.Run != f.export.run {
			f.endExport(nil)
			f.export = &export{run: l.Run, line: line}
		}
		f.export.records = append(f.export.records, journal.Record{Seq: l.Seq, Envelope: l.Envelope, Content: l.Content})
	}
}

func (f *file) endExport(err error) {
	x := f.export
	if x == nil {
		return
	}
	f.export = nil
	if x.err != nil {
		err = x.err
	}
	if source := place(f.name, x.line); err != nil {
		f.emit(broken(source, fmt.Errorf("run %.80q: %w", x.run, err)))
	} else {
		f.emit(Entry{Source: source, Decode: func() ([]*Run, error) { return decodeRecords(x.records) }})
	}
}
