package runs

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"time"

	"github.com/reins/reins/engine"
	"github.com/reins/reins/internal/backend"
)

const (
	ticketKind = "ticket"
	ticketLife = 24 * time.Hour
)

// ticket lets the retry of a conversation's first request, which names no run and has
// no call ids, find the run that it started. There is one only for as long as that
// request has had no answer, and one request at a time can have it. So two
// conversations that begin alike never share a run, or an approval.
//
// The methods do nothing for a nil ticket.
type ticket struct {
	service      *Service
	request, run string
	// item is what the shelf has, if it has the ticket. Its value is the time from
	// which it can be claimed.
	item *backend.Item
}

// newTicket tells requests apart by all that rules can see of them: the user, the labels
// and the context too.
func (s *Service) newTicket(task engine.Task) *ticket {
	h := sha256.New()
	h.Write(task.Context)
	task.Context = nil
	_ = json.NewEncoder(h).Encode(task) // the rest has been read as JSON
	return &ticket{service: s, request: hex.EncodeToString(h.Sum(nil)[:16]) + "/"}
}

// claim takes the run of an earlier, equal request, if one is free.
func (t *ticket) claim(ctx context.Context) error {
	items, err := t.service.backend.Items(ctx, ticketKind, t.request)
	for _, item := range items {
		if from, _ := time.Parse(time.RFC3339Nano, string(item.Value)); time.Now().Before(from) {
			continue
		}
		if claimed, err := t.service.backend.Remove(ctx, item); err != nil {
			return err
		} else if claimed {
			t.run = item.Key[len(t.request):]
			return nil
		}
	}
	return err
}

// hold stores the ticket, to be claimed after a while in case this process dies.
func (t *ticket) hold(ctx context.Context, while time.Duration) {
	if t == nil {
		return
	}
	now := time.Now()
	t.item = &backend.Item{Kind: ticketKind, Key: t.request + t.run, Value: now.Add(while).AppendFormat(nil, time.RFC3339Nano), Expires: now.Add(ticketLife)}
	t.warn(t.service.backend.Put(context.WithoutCancel(ctx), *t.item))
}

// settle leaves the ticket for a retry, or removes it.
func (t *ticket) settle(ctx context.Context, retry bool) {
	switch {
	case t == nil:
	case retry:
		t.hold(ctx, -time.Minute) // whatever the clock of the next node says
	case t.item != nil:
		_, err := t.service.backend.Remove(context.WithoutCancel(ctx), *t.item)
		t.warn(err)
	}
}

func (t *ticket) warn(err error) {
	if err != nil {
		t.service.config.Log.Warn("a retry may not find its run", "run_id", t.run, "error", err)
	}
}
