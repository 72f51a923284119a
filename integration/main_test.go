//go:build integration

// Package integration tests the reins binary against real peers on loopback. Run
// it with "make integration".
package integration

import (
	"fmt"
	"os"
	"testing"
	"time"
)

// scratch holds what the tests share, for as long as they run.
var scratch string

func TestMain(m *testing.M) {
	var err error
	if scratch, err = os.MkdirTemp("", "reins-integration"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer os.RemoveAll(scratch)
	m.Run()
}

// eventually calls try until it returns nil. The deadline only ends a hang.
func eventually(t testing.TB, try func() error) {
	t.Helper()
	deadline := time.Now().Add(time.Minute)
	for err := try(); err != nil; err = try() {
		if time.Now().After(deadline) {
			t.Fatal(err)
		}
		time.Sleep(50 * time.Millisecond)
	}
}
