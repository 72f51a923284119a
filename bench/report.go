package main

import (
	"fmt"
	"io"
	"strings"
	"time"
)

// report holds the rows of two Markdown tables.
type report struct{ targets, others [][]string }

func (r *report) target(measure, ours, against, ratio, target string, met bool) {
	verdict := "met"
	if !met {
		verdict = "**missed**"
	}
	r.targets = append(r.targets, []string{measure, ours, against, ratio, target, verdict})
}

// atMost adds a row in which ours may take up to limit times as long as the other.
func (r *report) atMost(measure string, ours, other time.Duration, limit float64) {
	r.target(measure, short(ours), short(other), fmt.Sprintf("%.2f×", ratio(ours, other)), fmt.Sprintf("at most %g×", limit), ratio(ours, other) <= limit)
}

func (r *report) faster(measure string, ours, other time.Duration, times float64) {
	r.target(measure, short(ours), short(other), fmt.Sprintf("%.1f× faster", ratio(other, ours)), fmt.Sprintf("%g× faster", times), ratio(other, ours) >= times)
}

func (r *report) other(measure, figure string) {
	r.others = append(r.others, []string{measure, figure})
}

func (r *report) print(w io.Writer) {
	table(w, []string{"Measure", "Reins", "Against", "Ratio", "Target", "Result"}, r.targets)
	table(w, []string{"Measure", "Reins"}, r.others)
}

func table(w io.Writer, head []string, rows [][]string) {
	if len(rows) == 0 {
		return
	}
	fmt.Fprintf(w, "\n| %s |\n|%s\n", strings.Join(head, " | "), strings.Repeat("---|", len(head)))
	for _, row := range rows {
		fmt.Fprintf(w, "| %s |\n", strings.Join(row, " | "))
	}
}

func ratio(a, b time.Duration) float64 { return float64(a) / float64(b) }

func short(d time.Duration) string {
	switch {
	case d < time.Millisecond:
		return fmt.Sprintf("%.0f µs", ratio(d, time.Microsecond))
	case d < 100*time.Millisecond:
		return fmt.Sprintf("%.1f ms", ratio(d, time.Millisecond))
	case d < time.Second:
		return fmt.Sprintf("%.0f ms", ratio(d, time.Millisecond))
	}
	return fmt.Sprintf("%.2f s", d.Seconds())
}
