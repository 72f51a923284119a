//go:build integration && unix

package integration

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
)

// password is that of every role. It needs encoding in a URL.
const password, encodedPassword = "s3cret/p@ss-word", "s3cret%2Fp%40ss-word"

// database is a running PostgreSQL.
type database struct {
	t                 testing.TB
	bin, dir, address string
	account           *syscall.Credential
	server            *exec.Cmd
}

// startDatabase starts the one in $REINS_TEST_POSTGRES for the length of the test.
// Its collation is one that does not sort by bytes.
func startDatabase(t testing.TB) *database {
	t.Helper()
	d := &database{t: t, bin: os.Getenv("REINS_TEST_POSTGRES"), address: freeAddresses(t, 1)[0]}
	if d.bin == "" {
		t.Fatal(`set REINS_TEST_POSTGRES to the folder that has initdb, or run "make integration", which finds it`)
	}
	var err error
	d.dir, err = os.MkdirTemp("", "reins-postgres") //nolint:usetesting // another account must be able to enter it
	d.check(err)
	t.Cleanup(func() { os.RemoveAll(d.dir) })
	d.check(os.WriteFile(filepath.Join(d.dir, "password"), []byte(password), 0o644))
	if os.Getuid() == 0 { // PostgreSQL refuses to run as root
		nobody, err := user.Lookup("nobody")
		d.check(err)
		uid, _ := strconv.Atoi(nobody.Uid)
		gid, _ := strconv.Atoi(nobody.Gid)
		d.account = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
		d.check(os.Chown(d.dir, uid, gid))
	}
	args := []string{"-D", "data", "-U", "admin", "--pwfile", "password", "-A", "scram-sha-256", "-E", "UTF8", "--locale", "C", "--no-sync"}
	if help, _ := d.command("initdb", "--help").Output(); strings.Contains(string(help), "--icu-locale") {
		args = append(args, "--locale-provider", "icu", "--icu-locale", "en")
	}
	if output, err := d.command("initdb", args...).CombinedOutput(); err != nil {
		t.Fatalf("initdb: %v\n%s", err, output)
	}
	t.Cleanup(func() {
		d.stop(syscall.SIGQUIT)
		if log, err := os.ReadFile(filepath.Join(d.dir, "log")); err == nil && t.Failed() {
			t.Logf("the end of PostgreSQL's log:\n%s", log[max(0, len(log)-3000):])
		}
	})
	d.start()
	return d
}

func (d *database) check(err error) {
	d.t.Helper()
	if err != nil {
		d.t.Fatal(err)
	}
}

func (d *database) command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(d.bin, name), args...)
	cmd.Dir, cmd.Env, cmd.SysProcAttr = d.dir, []string{"LC_ALL=C"}, &syscall.SysProcAttr{Credential: d.account}
	return cmd
}

func (d *database) start() {
	d.t.Helper()
	log, err := os.OpenFile(filepath.Join(d.dir, "log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	d.check(err)
	defer log.Close()
	host, port, _ := net.SplitHostPort(d.address)
	d.server = d.command("postgres", "-D", "data", "-h", host, "-p", port, "-k", "", "-N", "300")
	d.server.Stderr = log
	d.check(d.server.Start())
	eventually(d.t, func() error {
		conn, err := pgx.Connect(context.Background(), d.url("admin", "postgres"))
		if err != nil {
			return err
		}
		return conn.Close(context.Background())
	})
}

// stop shuts the server down in good order for SIGINT, and as in a crash for SIGQUIT.
func (d *database) stop(signal syscall.Signal) {
	if d.server != nil && d.server.Process != nil {
		_ = d.server.Process.Signal(signal) // it may have died
		_ = d.server.Wait()
	}
	d.server = nil
}

func (d *database) url(role, name string) string {
	return fmt.Sprintf("postgres://%s:%s@%s/%s?sslmode=disable", role, encodedPassword, d.address, name)
}

// create returns the name of a new database, whose owner is a role of that name.
func (d *database) create(t testing.TB) string {
	t.Helper()
	name := d.role(t)
	mustExec(t, d.url("admin", "postgres"), "CREATE DATABASE "+name+" OWNER "+name)
	return name
}

// fresh returns the URL of a new database, for its owner.
func (d *database) fresh(t testing.TB) string {
	t.Helper()
	name := d.create(t)
	return d.url(name, name)
}

// role returns the name of a new role, which can sign in and no more.
func (d *database) role(t testing.TB) string {
	t.Helper()
	name := "r" + strings.ToLower(rand.Text()[:10])
	mustExec(t, d.url("admin", "postgres"), "CREATE ROLE "+name+" LOGIN PASSWORD '"+password+"'")
	return name
}

// query runs SQL on a connection of its own, and scans the one row into dest, if any is given.
func query(url, sql string, dest ...any) error {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	defer cancel()
	conn, err := pgx.Connect(ctx, url+"&search_path=reins")
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	if len(dest) > 0 {
		return conn.QueryRow(ctx, sql).Scan(dest...)
	}
	_, err = conn.Exec(ctx, sql)
	return err
}

func mustExec(t testing.TB, url, sql string, dest ...any) {
	t.Helper()
	if err := query(url, sql, dest...); err != nil {
		t.Fatalf("%s: %v", sql, err)
	}
}
