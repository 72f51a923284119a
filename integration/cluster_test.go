//go:build integration && unix

package integration

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/reins/reins/engine"
)

const clusterToken = "a-token-that-every-node-of-the-cluster-has"

// cluster is nodes that share a database, under a role that can only append.
type cluster struct {
	t           testing.TB
	db          *database
	owner       string
	binary, dir string
	env         []string
}

func newCluster(t testing.TB, modelTime time.Duration) *cluster {
	t.Helper()
	binary, err := buildReins()
	c := &cluster{t: t, db: startDatabase(t), binary: binary, dir: t.TempDir()}
	c.db.check(err)
	c.db.check(os.CopyFS(c.dir, os.DirFS("testdata/cluster")))
	model := httptest.NewServer(payer(modelTime))
	t.Cleanup(model.Close)
	var url string
	c.owner, url = c.db.appendOnly(t)
	c.env = []string{"PATH=" + os.Getenv("PATH"), "DATABASE_URL=" + url, "OPENAI_BASE_URL=" + model.URL + "/v1", "REINS_ADMIN_TOKEN=" + clusterToken}
	return c
}

// payer is a model that makes two calls of the tool that the goal names, and answers.
func payer(delay time.Duration) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // a node that has died needs no answer
		message, finish := `"content":"Paid."`, "stop"
		if results := bytes.Count(body, []byte(`"role":"tool"`)); results < 2 {
			tool := "pay"
			if results == 0 && bytes.Contains(body, []byte("Wire it")) {
				tool = "wire"
			}
			message, finish = fmt.Sprintf(`"tool_calls":[{"id":"c%d","type":"function","function":{"name":%q,"arguments":"{\"part\":%[1]d}"}}]`, results, tool), "tool_calls"
		}
		time.Sleep(delay)
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"choices":[{"index":0,"message":{"role":"assistant",%s},"finish_reason":%q}]}`, message, finish)
	}
}

// node is a "reins serve" that can be started again at the same address.
type node struct {
	*cluster
	name, address string
	flags         []string
	cmd           *exec.Cmd
}

func (c *cluster) add(name string, flags ...string) *node {
	c.t.Helper()
	n := &node{cluster: c, name: name, address: freeAddresses(c.t, 1)[0], flags: flags}
	c.t.Cleanup(func() {
		n.stop(syscall.SIGKILL)
		if log, err := os.ReadFile(filepath.Join(c.dir, name+".log")); err == nil && c.t.Failed() {
			c.t.Logf("the end of the log of node %s:\n%s", name, log[max(0, len(log)-3000):])
		}
	})
	n.start()
	return n
}

func (n *node) start() {
	n.t.Helper()
	log, err := os.OpenFile(filepath.Join(n.dir, n.name+".log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	n.db.check(err)
	defer log.Close()
	n.cmd = exec.Command(n.binary, append([]string{"serve", "--log", "warn", "--listen", n.address}, n.flags...)...)
	n.cmd.Dir, n.cmd.Env, n.cmd.Stderr = n.dir, append(slices.Clone(n.env), "NODE="+n.name), log
	n.db.check(n.cmd.Start())
	n.awaitReady()
}

func (n *node) awaitReady() {
	n.t.Helper()
	eventually(n.t, func() error { return n.ask("GET /readyz", "", nil) })
}

// stop sends a signal, and returns the exit status.
func (n *node) stop(signal syscall.Signal) int {
	_ = n.cmd.Process.Signal(signal) // it may have been stopped already
	_ = n.cmd.Wait()
	return n.cmd.ProcessState.ExitCode()
}

func (n *node) request(route, body string, headers ...string) (*http.Response, error) {
	method, path, _ := strings.Cut(route, " ")
	r, err := http.NewRequestWithContext(n.t.Context(), method, "http://"+n.address+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	r.Header.Set("Authorization", "Bearer "+clusterToken)
	r.Header.Set("Content-Type", "application/json")
	for pair := range slices.Chunk(headers, 2) {
		r.Header.Set(pair[0], pair[1])
	}
	return (&http.Client{Timeout: time.Minute}).Do(r)
}

// ask sends a request, and decodes a successful answer into answer, unless that is nil.
func (n *node) ask(route, body string, answer any, headers ...string) error {
	response, err := n.request(route, body, headers...)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if response.StatusCode >= 300 {
		return fmt.Errorf("%s at %s: %s: %s", route, n.name, response.Status, text)
	}
	if err != nil || answer == nil {
		return err
	}
	return json.Unmarshal(text, answer)
}

func (n *node) result(route, body string, headers ...string) (r engine.Result) {
	n.t.Helper()
	n.db.check(n.ask(route, body, &r, headers...))
	return r
}

func (n *node) awaitStatus(run, status string) (r engine.Result) {
	n.t.Helper()
	eventually(n.t, func() error {
		if r = n.result("GET /v1/runs/"+run, ""); string(r.Status) != status {
			return fmt.Errorf("run %s is %s, want %s", run, r.Status, status)
		}
		return nil
	})
	return r
}

// effect is a line of the ledger.
type effect struct{ node, run, arguments string }

func (c *cluster) ledger() (effects []effect) {
	text, _ := os.ReadFile(filepath.Join(c.dir, "ledger.txt")) // there is none before the first call
	for line := range strings.Lines(string(text)) {
		if fields := strings.Fields(line); len(fields) == 3 {
			effects = append(effects, effect{fields[0], fields[1], fields[2]})
		}
	}
	return effects
}

// hold keeps the node's calls from ending, from when it returns. called waits for one
// to begin and returns its run.
func (n *node) hold() (called func() string, release func()) {
	path := filepath.Join(n.dir, "hold-"+n.name)
	n.db.check(os.WriteFile(path, nil, 0o600))
	before := len(n.ledger())
	return func() (run string) {
		n.t.Helper()
		eventually(n.t, func() error {
			for _, e := range n.ledger()[before:] {
				if e.node == n.name {
					run = e.run
					return nil
				}
			}
			return fmt.Errorf("node %s makes no call", n.name)
		})
		return run
	}, func() { n.db.check(os.Remove(path)) }
}

func (c *cluster) count(sql string) (n int) {
	c.t.Helper()
	mustExec(c.t, c.owner, sql, &n)
	return n
}
