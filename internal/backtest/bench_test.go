package backtest

import (
	"bytes"
	"strings"
	"testing"

	"github.com/reins/reins/engine"
	"github.com/reins/reins/internal/backtest/recording"
	"github.com/reins/reins/policy"
)

func benchmark(b *testing.B, input []byte) {
	plan := Plan{Candidate: candidate(engine.Config{Policy: must(policy.Load(policy.Config{}))})}
	calls := 0
	b.ReportAllocs()
	for b.Loop() {
		calls += must(Run(b.Context(), plan, recording.Read("log", bytes.NewReader(input)))).Summary.Calls
	}
	b.ReportMetric(float64(calls)/b.Elapsed().Seconds(), "calls/s")
}

func BenchmarkRealRuns(b *testing.B) { benchmark(b, sharedData(b, "runs/*.jsonl")) }

func BenchmarkMadeUpRuns(b *testing.B) {
	benchmark(b, []byte(strings.Repeat(logOf(true, "user a b c! d e+f answer user g h i! j answer")+"\n", 200)))
}
