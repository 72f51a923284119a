//go:build integration

package integration

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"syscall"

	"github.com/reins/reins/engine"
	"github.com/reins/reins/taskstate"
)

// server is a "reins serve" in a project.
type server struct {
	*project
	// URL and Token are what it has printed.
	URL, Token string
	cmd        *exec.Cmd
	client     *http.Client
}

// serve starts a server that lasts for the test at most.
func (p *project) serve() *server {
	p.t.Helper()
	var log bytes.Buffer
	s := &server{project: p, client: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 1000}}}
	s.cmd = exec.Command(p.binary, "serve", "--listen", "127.0.0.1:0", "--json")
	s.cmd.Dir, s.cmd.Env, s.cmd.Stderr = p.dir, p.env, &log
	stdout, err := s.cmd.StdoutPipe()
	if err = cmp.Or(err, s.cmd.Start()); err != nil {
		p.t.Fatal(err)
	}
	p.t.Cleanup(func() {
		if s.stop(syscall.SIGTERM); p.t.Failed() {
			p.t.Logf("the end of the log of reins serve:\n%s", log.Bytes()[max(0, log.Len()-4000):])
		}
	})
	if err := json.NewDecoder(stdout).Decode(s); err != nil {
		p.t.Fatal(err)
	}
	return s
}

// stop sends a signal, and returns the exit status.
func (s *server) stop(signal os.Signal) int {
	s.client.CloseIdleConnections()
	_ = s.cmd.Process.Signal(signal) // it may have been stopped already
	_ = s.cmd.Wait()
	return s.cmd.ProcessState.ExitCode()
}

// call sends a request such as "GET /v1/runs". A status from 300 up is an error.
func (s *server) call(route, body string) ([]byte, error) {
	method, path, _ := strings.Cut(route, " ")
	r, err := http.NewRequestWithContext(s.t.Context(), method, s.URL+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	r.Header.Set("Authorization", "Bearer "+s.Token)
	response, err := s.client.Do(r)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if response.StatusCode >= 300 {
		err = fmt.Errorf("%s: %s: %s", route, response.Status, text)
	}
	return text, err
}

func (s *server) run(route, body string) (r engine.Result) {
	s.t.Helper()
	text, err := s.call(route, body)
	if err = cmp.Or(err, json.Unmarshal(text, &r)); err != nil {
		s.t.Fatal(err)
	}
	return r
}

// awaitText waits until a route's answer has a text in it.
func (s *server) awaitText(route, want string) (text []byte) {
	s.t.Helper()
	eventually(s.t, func() (err error) {
		if text, err = s.call(route, ""); err == nil && !bytes.Contains(text, []byte(want)) {
			err = fmt.Errorf("%s lacks %q: %s", route, want, text)
		}
		return err
	})
	return text
}

func (s *server) await(run string, status taskstate.Status) engine.Result {
	s.t.Helper()
	s.awaitText("GET /v1/runs/"+run, `"status":"`+string(status)+`"`)
	return s.run("GET /v1/runs/"+run, "")
}
