package policy

import (
	"sync/atomic"
	"time"
)

// beats is into how many parts the time of a decision is cut.
const beats = 10

// deadline is a topdown.Cancel that spares an evaluation the time for which it was not
// running, so that an overloaded or suspended process does not block healthy runs.
//
// It beats ten times in the time allowed. A beat counts in full if the evaluation has
// looked at it since the last one, and else a tenth: so one that is stuck in a builtin
// is still out of time in the end.
type deadline struct {
	timer                 atomic.Pointer[time.Timer]
	looked, over, stopped atomic.Bool
	spent                 atomic.Int32
}

func newDeadline(allowed time.Duration) *deadline {
	d := new(deadline)
	d.arm(allowed / beats)
	return d
}

func (d *deadline) arm(interval time.Duration) {
	d.timer.Store(time.AfterFunc(interval, func() {
		weight := int32(1)
		if d.looked.Swap(false) {
			weight = beats
		}
		if d.spent.Add(weight) >= beats*beats {
			d.Cancel()
		} else if !d.stopped.Load() {
			d.arm(interval)
		}
	}))
}

func (d *deadline) stop() {
	d.stopped.Store(true)
	d.timer.Load().Stop()
}

func (d *deadline) Cancel() { d.over.Store(true) }

func (d *deadline) Cancelled() bool {
	if !d.looked.Load() {
		d.looked.Store(true)
	}
	return d.over.Load()
}
