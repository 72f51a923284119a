//go:build integration

package integration

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/reins/reins/engine"
	"github.com/reins/reins/taskstate"
)

var killSeed = flag.Uint64("kill.seed", 1, "seed of the moments at which reins is killed")

// TestKills counts only the kills that find reins alive. The seed fixes the delays,
// and the machine decides what is going on by then.
func TestKills(t *testing.T) {
	const workers, killsEach = 2, 100
	for worker := range uint64(workers) {
		t.Run(fmt.Sprintf("seed %d worker %d", *killSeed, worker), func(t *testing.T) {
			t.Parallel()
			k := &killer{random: rand.New(rand.NewPCG(*killSeed, worker)), left: killsEach, counts: map[string]int{}}
			for k.left > 0 {
				k.hound(newPayments(t))
			}
			t.Log(k.counts)
		})
	}
}

type killer struct {
	random *rand.Rand
	left   int
	counts map[string]int
}

// hound kills every command of one run, until that is completed.
func (k *killer) hound(p *payments) {
	k.counts["runs"]++
	for r := (engine.Result{}); k.left > 0 && r.Status != taskstate.Completed; {
		move := p.nextMove(r, runGated)
		c := p.start(move...)
		k.awaitMoment(c)
		killed := c.kill()
		if r = p.state(); !killed {
			c.expect(0, 4)
			continue
		}
		k.left--
		k.counts["kills of "+move[0]]++
		k.counts[fmt.Sprintf("kills that left it %q", r.Status)]++
		if slices.Contains(move, "--result") {
			k.counts["kills of resume --result"]++
		}
	}
	p.finish()
}

// awaitMoment counts from a line of progress, or else nearly every kill would fall
// in the loading of the policy.
func (k *killer) awaitMoment(c *process) {
	lines, within := 1+k.random.IntN(4), 25*time.Millisecond
	if k.random.IntN(10) == 0 {
		lines, within = 0, 250*time.Millisecond
	}
	delay := time.Duration(k.random.Int64N(int64(within)))
	for range lines {
		select {
		case <-c.stderr.lines:
		case <-c.ended:
		}
	}
	time.Sleep(delay)
}

var diskFull = regexp.MustCompile(`disk (is|may be) full`)

// TestFullDisk has the room run out at several points, from the creation of the
// store to the middle of the payments.
func TestFullDisk(t *testing.T) {
	afterEffects := 0
	for _, kib := range []int{0, 16, 48, 96, 128, 160, 192, 224, 256, 288} {
		t.Run(fmt.Sprintf("%d KiB", kib), func(t *testing.T) {
			p := newPayments(t)
			c := p.runWithRoom(kib)
			stdout, stderr := c.expect(1), c.stderr.String()
			if strings.Count("\n"+stderr, "\nerror: ") != 1 || len(diskFull.FindAllString(stderr, -1)) != 1 {
				t.Errorf("want one error, which names the cause; got\n%s", stderr)
			}
			if len(stdout) > 0 {
				var told engine.Result
				check(t, json.Unmarshal(stdout, &told))
				p.heads = append(p.heads, told.Head)
			}
			afterEffects += min(len(p.ledger()), 1)
			id := p.state().RunID
			if id != "" && !strings.Contains(stderr, "reins resume "+id) {
				t.Errorf("want to be told how to go on; got\n%s", stderr)
			}
			p.checkRecord(id)
			p.finish()
		})
	}
	if afterEffects == 0 {
		t.Error("the room never ran out after an effect; leave more")
	}
}

// runWithRoom runs reins with so much room for its store, and then makes more.
func (p *payments) runWithRoom(kib int) *process {
	const diskKiB = 4096
	run, disk := append(slices.Clone(runPlain), "--json"), filepath.Join(p.dir, ".reins")
	check(p.t, os.Mkdir(disk, 0o700))
	if output, err := exec.Command("mount", "-t", "tmpfs", "-o", fmt.Sprintf("size=%dk,mode=700", diskKiB), "tmpfs", disk).CombinedOutput(); err != nil {
		p.t.Logf("limiting the size of files, since mount says: %v: %s", err, output)
		limited := fmt.Sprintf(`ulimit -f %d && exec "$@"`, 2*kib) // in blocks of 512 bytes
		return p.startProgram("sh", append([]string{"-c", limited, "sh", p.binary}, run...)...)
	}
	p.t.Cleanup(func() { check(p.t, exec.Command("umount", disk).Run()) })
	filler := filepath.Join(disk, "filler")
	check(p.t, os.WriteFile(filler, make([]byte, (diskKiB-kib)<<10), 0o600))
	c := p.start(run...)
	<-c.ended
	check(p.t, os.Remove(filler))
	return c
}

func TestTenResumesAtOnce(t *testing.T) {
	const busy = "another process is working on it"
	for _, tc := range []struct {
		name string
		// prepare returns the command that all ten give.
		prepare func(*payments) []string
		// late is what one that comes after the others is told, with its status.
		late       string
		lateStatus int
	}{
		{"crashed", func(p *payments) []string {
			defer p.hold("look")()
			c := p.start(runPlain...)
			p.awaitCall("look")
			c.kill()
			return []string{"resume", p.state().RunID}
		}, "completed already", 0},
		{"approved", func(p *payments) []string {
			p.start(runGated...).expect(4)
			r := p.state()
			return []string{"resume", r.RunID, "--approve", "--question", r.Question.ID}
		}, "no open question", 2},
	} {
		// Held in a payment, the winner has the run until the others have given up.
		for _, held := range []bool{true, false} {
			t.Run(fmt.Sprintf("%s held=%v", tc.name, held), func(t *testing.T) {
				p := newPayments(t)
				command, release := tc.prepare(p), func() {}
				if held {
					release = p.hold("pay")
				}
				all := make([]*process, 10)
				for i := range all {
					all[i] = p.start(command...)
				}
				awaitAllButOne(t, all)
				release()
				told := map[string]int{}
				for _, c := range all {
					switch status, stderr := c.status(), c.stderr.String(); {
					case status == 1 && strings.Contains(stderr, busy):
						told[busy]++
					case status == tc.lateStatus && strings.Contains(stderr, tc.late):
						told[tc.late]++
					case status == 0:
						told["completed"]++
					default:
						t.Errorf("status %d:\n%s", status, stderr)
					}
				}
				t.Log(told)
				if told["completed"] != 1 || held && told[busy] != 9 {
					t.Errorf("want one to complete the run, and the others turned away; got %v", told)
				}
				p.audit(p.state())
			})
		}
	}
}

func awaitAllButOne(t *testing.T, all []*process) {
	t.Helper()
	eventually(t, func() error {
		running := 0
		for _, c := range all {
			select {
			case <-c.ended:
			default:
				running++
			}
		}
		if running > 1 {
			return fmt.Errorf("%d processes are still running", running)
		}
		return nil
	})
}

func TestCancelStopsAnotherProcess(t *testing.T) {
	p := newPayments(t)
	release := p.hold("pay")
	holder := p.start(runPlain...)
	p.awaitCall("pay")
	id := p.state().RunID

	cancelled := p.result(0, "cancel", id, "--as", "u-17")
	holder.expect(130)
	release()
	if stored := p.state(); stored.Status != taskstate.Cancelled || stored.Head != cancelled.Head || len(p.ledger()) != 2 {
		t.Fatalf("cancel gave %+v\nthe store has %+v\nthe ledger has %v", cancelled, stored, p.ledger())
	}
	if r := p.result(4, "resume", id); r.Reason != "unknown_outcome" || r.Question.Call.Name != "pay" {
		t.Errorf("want a question about the payment that was cut off, got %+v", r)
	}
	p.finish()
}
