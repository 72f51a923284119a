//go:build integration && unix

package integration

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
)

// holdsNoPassword runs the binary, and looks at all that it prints.
func (p *project) holdsNoPassword(args ...string) string {
	p.t.Helper()
	cmd := exec.CommandContext(p.t.Context(), p.binary, args...)
	cmd.Dir, cmd.Env = p.dir, p.env
	output, _ := cmd.CombinedOutput() // failures must not hold it either
	if bytes.Contains(output, []byte("s3cret")) {
		p.t.Errorf("reins %s printed the password:\n%s", args[0], output)
	}
	return string(output)
}

func TestCommandsOnPostgres(t *testing.T) {
	d := startDatabase(t)
	t.Run("a site moves from SQLite", func(t *testing.T) { moves(t, d) })
	t.Run("the password stays secret", func(t *testing.T) { keepsPassword(t, d) })
}

func moves(t *testing.T, d *database) {
	p := newProject(t, os.DirFS("../testdata/format1"))
	name, role := d.create(t), d.role(t)
	owner, node := "--store="+d.url(name, name), "--store="+d.url(role, name)
	says := func(want string, args ...string) {
		t.Helper()
		if output := p.holdsNoPassword(args...); !strings.Contains(output, want) {
			t.Errorf("reins %s: want %q in\n%s", args[0], want, output)
		}
	}
	says("there is no store at postgres://", "show", owner, "abc")
	says("reins migrate --grant", "import", node, "export.jsonl")
	says("is a superuser or an owner", "migrate", owner, "--grant", name)
	says("reins migrate --grant", "runs", node)
	says("can read and append", "migrate", owner, "--grant", role)
	says("only the store's owner", "migrate", node, "--grant", d.role(t))

	exports := t.TempDir()
	runs := strings.Fields(string(p.reins(0, "runs", "-q")))
	for _, run := range runs {
		d.check(os.WriteFile(filepath.Join(exports, run+".jsonl"), p.reins(0, "export", run), 0o600))
	}
	p.reins(0, "import", node, exports)
	commands := [][]string{{"runs", "--children", "--json"}, {"runs", "--rule", "limit", "--decision", "refuse", "--user", "requester", "--since", "2020-01-01"}}
	for _, run := range runs {
		commands = append(commands, []string{"export", run}, []string{"show", run[:6]}, []string{"verify", run})
	}
	labelled := func(label string) string {
		return strings.TrimSpace(string(p.reins(0, "runs", node, "-q", "--label", "is="+label)))
	}
	completed := labelled("completed")
	commands = append(commands, []string{"policy", "eval", completed}, []string{"backtest", completed, "--json"}, []string{"__complete", "show", completed[:3]})
	for _, args := range commands {
		if old, moved := p.reins(0, args...), p.reins(0, append([]string{args[0], node}, args[1:]...)...); !bytes.Equal(old, moved) {
			t.Errorf("reins %q gave\n%s\nand now gives\n%s", args, old, moved)
		}
	}

	p.reins(0, "keygen")
	p.result(0, "resume", node, labelled("waiting"), "--approve", "--as", "approver")
	p.result(4, "resume", node, labelled("crashed"))
	p.result(0, "cancel", node, labelled("crashed"))
	p.reins(0, "verify", node, p.result(4, "run", node, "Pay").RunID)
	says("erase as the store's owner", "erase", node, completed)
	says("write-ahead log", "erase", owner, completed)
	says("ok: chain intact, decisions not derivable", "verify", node, completed)
	var left int
	if mustExec(t, d.url(name, name), "SELECT count(content) + count(salt) FROM records JOIN runs ON key = run WHERE id LIKE '"+completed+"%'", &left); left > 0 {
		t.Errorf("%d contents and salts are left", left)
	}

	// An erasure that comes by import is as thorough as one that is made here.
	copied := d.fresh(t)
	p.reins(0, "import", "--store="+copied, exports)
	erased := filepath.Join(t.TempDir(), "erased.jsonl")
	d.check(os.WriteFile(erased, p.reins(0, "export", node, completed), 0o600))
	says("write-ahead log", "import", "--store="+copied, erased)
	var vacuums int
	if mustExec(t, copied, "SELECT pg_stat_get_vacuum_count('reins.records'::regclass)", &vacuums); vacuums != 1 {
		t.Errorf("the records were vacuumed %d times, want once", vacuums)
	}
}

func keepsPassword(t *testing.T, d *database) {
	url := d.fresh(t)
	bare := strings.Replace(url, ":"+encodedPassword, "", 1)
	for name, c := range map[string]struct{ store, flag, variable string }{
		"the URL in a variable":      {store: "${DATABASE_URL}", variable: "DATABASE_URL=" + url},
		"the password in a variable": {store: strings.Replace(url, encodedPassword, "${PASSWORD}", 1), variable: "PASSWORD=" + encodedPassword},
		"libpq's variable":           {store: bare, variable: "PGPASSWORD=" + password},
		"a flag":                     {store: "unused.db", flag: url, variable: "DATABASE_URL=" + url},
	} {
		t.Run(name, func(t *testing.T) {
			p := newProject(t, fstest.MapFS{
				"reins.yaml": {Data: []byte("store: " + c.store + `
model: {script: replies.yaml}
policy: {rules: {approvals: {mode: "off"}, secrets: {mode: "off"}}}
tools: {commands: [{name: look, description: Look., run: [sh, -c, "env >env.txt; cat found.txt"], effect: read}]}`)},
				"replies.yaml": {Data: []byte("[{tool_calls: [{name: look, arguments: {}}]}, {text: Done.}]")},
				"found.txt":    {Data: []byte("a file has " + password)},
			})
			p.setenv(c.variable, "HARMLESS=kept")
			flag := "--config=reins.yaml"
			if c.flag != "" {
				flag = "--store=" + c.flag
			}
			if output := p.holdsNoPassword("run", flag, "--max-steps", "1", "Look"); !strings.Contains(output, "reins resume") {
				t.Errorf("no command is suggested in\n%s", output)
			}
			if export := p.holdsNoPassword("export", flag, strings.TrimSpace(string(p.reins(0, "runs", flag, "-q", "-n1")))); !strings.Contains(export, "a file has") {
				t.Errorf("the result is not in\n%s", export)
			}
			if env, err := os.ReadFile(filepath.Join(p.dir, "env.txt")); bytes.Contains(env, []byte("s3cret")) || !bytes.Contains(env, []byte("HARMLESS")) {
				t.Errorf("the tool's environment: %v\n%s", err, env)
			}
		})
	}
}
