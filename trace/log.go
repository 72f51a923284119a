package trace

import (
	"context"
	"log/slog"

	"github.com/reins/reins/internal/event"
	"github.com/reins/reins/taskstate"
)

// log writes a line from an envelope.
func (f *follower) log(logger *slog.Logger, e *event.Event) {
	level := slog.LevelDebug
	switch {
	case e.Reason == taskstate.PolicyError, e.Type == event.Malfunctioned:
		level = slog.LevelError
	case e.Type == event.ModelFailed, e.Type == event.ToolLost, e.Type == event.Resumed:
		level = slog.LevelWarn
	case e.Type == event.Started, e.Type == event.Stopped, e.Failed, len(e.Verdicts) > 0, e.Person != nil:
		level = slog.LevelInfo
	}
	if !logger.Enabled(context.Background(), level) {
		return
	}
	kind := e.ErrorKind
	if e.Failure != nil {
		kind = e.Failure.Kind
	}
	attributes := []slog.Attr{
		slog.String("run_id", f.run), slog.String("trace_id", f.traceID.String()), slog.String("span_id", f.stretch.id.String()),
		slog.Int64("seq", f.record.Seq), slog.Int("step", e.Step),
	}
	for _, field := range [][2]string{
		{"status", e.Status}, {"point", e.Point}, {"decision", e.Decision}, {"rule", e.Rule}, {"reason", e.Reason},
		{"tool", e.Tool}, {"call", e.Call}, {"question", e.Question}, {"error_kind", string(kind)},
	} {
		if field[1] != "" {
			attributes = append(attributes, slog.String(field[0], field[1]))
		}
	}
	logger.LogAttrs(context.Background(), level, string(e.Type), attributes...)
}
