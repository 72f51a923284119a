package openai

import (
	"fmt"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/reins/reins/model"
)

// peers counts the connections that requests have come by.
type peers struct{ seen sync.Map }

func (p *peers) note(r *http.Request) { p.seen.Store(r.RemoteAddr, nil) }

func (p *peers) count() (n int) {
	for range p.seen.Range {
		n++
	}
	return n
}

func TestCallsSideBySideKeepTheirConnections(t *testing.T) {
	const calls = 8
	var p peers
	var arrived sync.WaitGroup
	m := serve(t, Config{}, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p.note(r)
		arrived.Done()
		arrived.Wait()
		fmt.Fprint(w, plainHi)
	}))
	for range 3 {
		var wg sync.WaitGroup
		arrived.Add(calls)
		for range calls {
			wg.Go(func() {
				if _, err := m.Generate(t.Context(), model.Request{}); err != nil {
					t.Error(err)
				}
			})
		}
		wg.Wait()
	}
	if p.count() >= 2*calls {
		t.Errorf("three rounds of %d calls made %d connections", calls, p.count())
	}
}

func TestAStreamLeavesItsConnectionForTheNext(t *testing.T) {
	var p peers
	m := serve(t, Config{Stream: true}, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p.note(r)
		fmt.Fprint(w, deltas(`{"content":"hi"}`), done)
		w.(http.Flusher).Flush()
		time.Sleep(time.Millisecond)
	}))
	// A busy machine may miss the moment, but not every time.
	for calls := 1; calls <= 100; calls++ {
		if _, err := generate(t, m, model.Request{}); err != nil {
			t.Fatal(err)
		}
		if p.count() < calls {
			return
		}
	}
	t.Error("every call made a connection of its own")
}
