package policy

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestADeadlineSparesAnEvaluationThatIsNotRunning(t *testing.T) {
	for _, c := range []struct {
		name string
		// After the pause it runs without a break.
		pause, want time.Duration
	}{
		{"running", 0, time.Second},
		{"starved", 3 * time.Second, 3700 * time.Millisecond},
		{"stuck", 10 * time.Second, 10 * time.Second},
	} {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				began, d := time.Now(), newDeadline(time.Second)
				defer d.stop()
				for time.Sleep(c.pause + time.Millisecond); !d.Cancelled(); {
					time.Sleep(10 * time.Millisecond)
				}
				if took := time.Since(began).Truncate(10 * time.Millisecond); took != c.want {
					t.Errorf("it ran out after %s, want %s", took, c.want)
				}
			})
		})
	}
}
