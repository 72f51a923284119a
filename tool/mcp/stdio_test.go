package mcp_test

import (
	"context"
	"errors"
	"os"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/reins/reins/tool/mcp"
)

func TestFailedStarts(t *testing.T) {
	for role, want := range map[string][]string{
		"fail":   {`MCP server "desk": it did not start: it exited (exit status 3)`, "the database is missing"},
		"logs":   {"something other than JSON-RPC", `{"level":"info"}`},
		"silent": {"it did not start: there was no answer within 50ms"},
	} {
		config, _ := stdio(t, role)
		if role == "silent" {
			config.StartTimeout = 50 * time.Millisecond
		}
		_, err := mcp.Connect(t.Context(), config)
		wantError(t, err, want...)
		if n := len(err.Error()); n > 5000 {
			t.Errorf("%s: the error has %d bytes", role, n)
		}
	}
}

func TestEnvironment(t *testing.T) {
	t.Setenv("OPENAI_API_KEY", "sk-model-key")
	t.Setenv("OTHER_TOKEN", "other-token")
	t.Setenv("PLAIN", "inherited")
	config, _ := stdio(t, "handshake")
	config.Env["GIVEN"], config.HideEnv = "given", []string{"OTHER_TOKEN"}
	env := connect(t, config).ok("env")
	for part, want := range map[string]bool{"sk-model-key": false, "other-token": false, "PLAIN=inherited": true, "GIVEN=given": true} {
		if strings.Contains(env, part) != want {
			t.Errorf("has %s: %t", part, !want)
		}
	}
}

// awaitDeath needs /proc, which tells an orphan that nobody reaps from the living.
func awaitDeath(t *testing.T, pid string) {
	if runtime.GOOS != "linux" {
		t.Skip("needs /proc")
	}
	for {
		if stat, err := os.ReadFile("/proc/" + pid + "/stat"); err != nil || strings.Contains(string(stat), ") Z ") {
			return
		}
		time.Sleep(5 * time.Millisecond)
	}
}

func TestNothingOutlivesClose(t *testing.T) {
	for _, role := range []string{"handshake", "stubborn"} {
		config, d := stdio(t, role)
		c := connect(t, config)
		child := c.ok("spawn")
		check(c.Close())
		awaitDeath(t, d.read("starts")[0])
		awaitDeath(t, child)
	}
}

func TestDeathBetweenCallsFailsNone(t *testing.T) {
	config, d := stdio(t, "handshake")
	c := connect(t, config)
	pid := d.read("starts")[0]
	check(must(os.FindProcess(must(strconv.Atoi(pid)))).Kill())
	awaitDeath(t, pid)
	c.ok("echo")
	wantCalls(t, d, "echo")
}

func TestProgramThatStopsReading(t *testing.T) {
	for name, padding := range map[string]int{"in a message": 4 << 20, "after a message": 0} {
		t.Run(name, func(t *testing.T) {
			config, d := stdio(t, "handshake")
			c := connect(t, config)
			ctx, cancel := context.WithCancel(t.Context())
			wait := c.begin(ctx, "echo", `{"a":"STALL`+strings.Repeat("x", padding)+`"}`)
			d.await("calls")
			cancel()
			if err := wait(); !errors.Is(err, context.Canceled) {
				t.Errorf("got %v", err)
			}
			if padding == 0 {
				ctx, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond)
				defer cancel()
				wantError(t, c.begin(ctx, "echo", "{}")(), "was not sent")
			}
			c.ok("echo")
			wantCalls(t, d, "stall", "echo")
		})
	}
}
