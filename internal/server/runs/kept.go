package runs

import (
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/reins/reins/engine"
)

// The bounds of what is kept. A run's weight is the size of its records.
const (
	keptCount  = 1024
	keptWeight = 32 << 20
	keptFor    = 5 * time.Minute
)

// keptRuns holds the runs of clients between their requests, so that the next one
// need read only what is new. None of them is held in the store.
type keptRuns struct {
	mu     sync.Mutex
	runs   *simplelru.LRU[string, keptRun]
	weight int
}

type keptRun struct {
	run    *engine.Run
	engine *engine.Engine
	weight int
	since  time.Time
}

func newKeptRuns() *keptRuns {
	k := new(keptRuns)
	k.runs, _ = simplelru.NewLRU(keptCount, func(_ string, gone keptRun) { k.weight -= gone.weight }) // the size is positive
	return k
}

// take returns a run of this engine for the caller alone, or nil.
func (k *keptRuns) take(id string, e *engine.Engine) *engine.Run {
	k.mu.Lock()
	defer k.mu.Unlock()
	kept, _ := k.runs.Peek(id)
	if k.runs.Remove(id); kept.engine != e {
		return nil
	}
	return kept.run
}

func (k *keptRuns) put(run *engine.Run, e *engine.Engine) {
	weight := run.Size()
	k.mu.Lock()
	defer k.mu.Unlock()
	k.runs.Remove(run.ID())
	k.runs.Add(run.ID(), keptRun{run, e, weight, time.Now()})
	for k.weight += weight; k.runs.Len() > 0; k.runs.RemoveOldest() {
		if _, oldest, _ := k.runs.GetOldest(); k.weight <= keptWeight && time.Since(oldest.since) < keptFor {
			return
		}
	}
}
