//go:build integration

package integration

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// jaeger is a running Jaeger, with the addresses that it listens on.
type jaeger struct{ otlpHTTP, otlpGRPC, query string }

// startJaeger starts the binary at $REINS_TEST_JAEGER for the length of the test.
func startJaeger(t *testing.T) *jaeger {
	t.Helper()
	binary := os.Getenv("REINS_TEST_JAEGER")
	if binary == "" {
		t.Fatal(`set REINS_TEST_JAEGER to a Jaeger binary, or run "make integration", which builds one`)
	}
	log, err := os.Create(filepath.Join(t.TempDir(), "jaeger.log"))
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()

	free := freeAddresses(t, 4)
	j := &jaeger{otlpHTTP: free[0], otlpGRPC: free[1], query: free[2]}
	cmd := exec.CommandContext(t.Context(), binary, "--config", "testdata/jaeger.yaml")
	cmd.Env = []string{
		"OTLP_HTTP=" + j.otlpHTTP, "OTLP_GRPC=" + j.otlpGRPC, "QUERY_HTTP=" + j.query, "QUERY_GRPC=" + free[3],
		// Or it would send traces of its own queries to the default port.
		"OTEL_TRACES_SAMPLER=always_off",
	}
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		t.Fatalf("starting Jaeger: %v", err)
	}
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		_ = cmd.Wait() // it is killed when the test ends
	}()
	t.Cleanup(func() {
		<-exited
		if text, err := os.ReadFile(log.Name()); err == nil && t.Failed() {
			t.Logf("Jaeger's log:\n%s", text)
		}
	})

	for _, address := range []string{j.query, j.otlpHTTP, j.otlpGRPC} {
		eventually(t, func() error {
			select {
			case <-exited:
				t.Fatal("Jaeger exited")
			default:
			}
			conn, err := net.Dial("tcp", address)
			if err != nil {
				return err
			}
			return conn.Close()
		})
	}
	return j
}

// freeAddresses holds each port until it has them all, so that they differ.
func freeAddresses(t testing.TB, n int) []string {
	t.Helper()
	var addresses []string
	for range n {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		defer l.Close()
		addresses = append(addresses, l.Addr().String())
	}
	return addresses
}

// env returns the variables that send traces to j over an OTLP protocol.
func (j *jaeger) env(protocol string) []string {
	address := j.otlpHTTP
	if protocol == "grpc" {
		address = j.otlpGRPC
	}
	return []string{"OTEL_EXPORTER_OTLP_ENDPOINT=http://" + address, "OTEL_EXPORTER_OTLP_PROTOCOL=" + protocol}
}

// trace waits until the trace has the tree in want, and returns it.
func (j *jaeger) trace(t *testing.T, id, want string) trace {
	t.Helper()
	var found []trace
	eventually(t, func() (err error) {
		if found, err = j.get("/api/traces/" + id); err != nil {
			return err
		}
		if len(found) != 1 {
			return fmt.Errorf("%d traces have the id %s", len(found), id)
		}
		return found[0].hasTree(want)
	})
	return found[0]
}

// search returns the ids of the traces that have a span with these tags, each KEY=VALUE.
func (j *jaeger) search(t *testing.T, tags ...string) []string {
	t.Helper()
	query := url.Values{"service": {"reins"}}
	for _, tag := range tags {
		query.Add("tag", strings.Replace(tag, "=", ":", 1))
	}
	found, err := j.get("/api/traces?" + query.Encode())
	if err != nil {
		t.Fatal(err)
	}
	var ids []string
	for _, tr := range found {
		ids = append(ids, tr.ID)
	}
	return ids
}

func (j *jaeger) get(path string) ([]trace, error) {
	response, err := http.Get("http://" + j.query + path)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("GET %s: %s", path, response.Status)
	}
	var body struct {
		Data []trace `json:"data"`
	}
	err = json.NewDecoder(response.Body).Decode(&body)
	return body.Data, err
}
