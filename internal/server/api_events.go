package server

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/reins/reins/engine"
	"github.com/reins/reins/internal/server/runs"
	"github.com/reins/reins/taskstate"
)

const (
	// heartbeat keeps proxies from closing a quiet stream. The token is checked as often.
	heartbeat = 15 * time.Second
	// writeTime is how long a reader may hold up one write of a stream.
	writeTime = 30 * time.Second
)

func patientWrite(w http.ResponseWriter, p []byte) (int, error) {
	control := http.NewResponseController(w)
	_ = control.SetWriteDeadline(time.Now().Add(writeTime)) // a test's recorder has none
	n, err := w.Write(p)
	err = cmp.Or(err, control.Flush())
	_ = control.SetWriteDeadline(time.Time{})
	return n, err
}

// place is where an event stands among those of its run.
type place struct{ seq, index int }

func parsePlace(id string) (p place, err error) {
	seq, index, _ := strings.Cut(id, ".")
	if p.seq, err = strconv.Atoi(seq); err == nil {
		p.index, err = strconv.Atoi(index)
	}
	return p, err
}

func (p place) after(q place) bool { return p.seq > q.seq || p.seq == q.seq && p.index > q.index }

// events streams a run's events. It ends when the run has stopped, unless for a question.
func (s *Server) events(w http.ResponseWriter, r request) error {
	last, err := parsePlace(cmp.Or(r.Header.Get("Last-Event-ID"), r.URL.Query().Get("after"), "0.0"))
	if err != nil {
		return invalid("Last-Event-ID, or after, must be the id of an event, such as 12.0")
	}
	ctx, cancel := s.untilLeaving(r.Context())
	defer cancel()
	follower, err := s.config.Runs.Follow(ctx, r.who, r.PathValue("id"))
	if err != nil {
		return err
	}
	defer follower.Close()
	events, result, err := follower.Next(ctx)
	if err != nil {
		return err
	}
	text := eventStream(events, last)
	if len(text) == 0 && isOver(result) {
		w.WriteHeader(http.StatusNoContent) // which stops an EventSource from coming back
		return nil
	}
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("X-Accel-Buffering", "no")
	for checked := time.Now(); ; {
		if _, err := patientWrite(w, append(text, ":\n\n"...)); err != nil || isOver(result) {
			return nil // the reader has gone
		}
		waiting, stop := context.WithTimeout(ctx, heartbeat)
		events, result, err = follower.Next(waiting)
		stop()
		if time.Since(checked) >= heartbeat {
			_, revoked := s.config.Auth.Bearer(r.Request)
			checked, err = time.Now(), cmp.Or(revoked, err)
		}
		if err != nil && !errors.Is(err, context.DeadlineExceeded) {
			return nil // the reader comes back with its last id, and is told then
		}
		text = eventStream(events, last)
	}
}

func isOver(r engine.Result) bool {
	return r.Erased || r.Status.Stopped() && r.Status != taskstate.WaitingUser
}

func eventStream(events []runs.Event, last place) (text []byte) {
	for _, e := range events {
		data, err := json.Marshal(e.Event)
		if at, _ := parsePlace(e.ID); err == nil && at.after(last) {
			text = fmt.Appendf(text, "id: %s\ndata: %s\n\n", e.ID, data)
		}
	}
	return text
}
