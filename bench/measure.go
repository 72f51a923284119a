package main

import (
	"context"
	"runtime"
	"slices"
	"time"
)

// contestant does a piece of work and returns the time that counts, which leaves out
// its setup.
type contestant func(context.Context) (time.Duration, error)

// alternate has the contestants take turns, so that noise hits them alike, and returns
// the median of each.
func alternate(ctx context.Context, rounds int, contestants ...contestant) ([]time.Duration, error) {
	samples := make([][]time.Duration, len(contestants))
	for round := range rounds {
		for turn := range contestants {
			i := (round + turn) % len(contestants)
			runtime.GC() // of the garbage that the one before has left
			took, err := contestants[i](ctx)
			if err != nil {
				return nil, err
			}
			samples[i] = append(samples[i], took)
		}
	}
	medians := make([]time.Duration, len(samples))
	for i, s := range samples {
		slices.Sort(s)
		medians[i] = s[len(s)/2]
	}
	return medians, ctx.Err()
}

// mean is the mean of n goes.
func mean(n int, c contestant) contestant {
	return func(ctx context.Context) (time.Duration, error) {
		var sum time.Duration
		for range n {
			took, err := c(ctx)
			if err != nil {
				return 0, err
			}
			sum += took
		}
		return sum / time.Duration(n), nil
	}
}

// timed is the time that fn takes for each of n steps.
func timed(n int, fn func(context.Context) error) contestant {
	return func(ctx context.Context) (time.Duration, error) {
		began := time.Now()
		err := fn(ctx)
		return time.Since(began) / time.Duration(n), err
	}
}
