// Package sqlite is a journal store in one SQLite file, for one machine.
//
// Start from [Open]. Every append is synced to disk before it returns. Any
// number of processes can share the file, which must be on a local disk. A lease
// is a lock that the operating system holds on a small file beside the database,
// so it ends the moment its process does.
package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"modernc.org/sqlite" // the driver, in pure Go
	sqlite3 "modernc.org/sqlite/lib"
)

// Store is a [journal.Store] with all the optional parts.
type Store struct {
	path string
	// writer has one connection, so that this process's appends queue in Go
	// instead of polling SQLite's lock.
	writer, reader *sql.DB
	appends        appendStatements
	requests       *sql.Stmt
	// dispatchers has a key for each call of Work in progress.
	dispatchers sync.Map
}

// Open opens the store at path. It creates the file and its folder, private to
// their owner, if they are missing.
func Open(ctx context.Context, path string) (*Store, error) {
	s := new(Store)
	if err := s.open(ctx, path); err != nil {
		s.Close()
		return nil, fmt.Errorf("store %s: %w", path, explain(err))
	}
	return s, nil
}

func (s *Store) open(ctx context.Context, path string) (err error) {
	if s.path, err = create(path); err != nil {
		return err
	}
	if s.writer, err = sql.Open("sqlite", s.dsn("synchronous(FULL)", "fullfsync(1)", "secure_delete(1)")); err != nil {
		return err
	}
	s.writer.SetMaxOpenConns(1)
	if s.reader, err = sql.Open("sqlite", s.dsn("query_only(1)")); err != nil {
		return err
	}
	if err := s.migrate(ctx); err != nil {
		return err
	}
	if s.requests, err = s.reader.PrepareContext(ctx, `SELECT id, body FROM requests WHERE run = ? ORDER BY id`); err != nil {
		return err
	}
	return s.appends.prepare(ctx, s.writer)
}

// create makes the file if need be, since SQLite would make it readable to all,
// and gives its side files the same mode. It returns the file's one true path,
// so that every process finds the same lease files.
func create(path string) (string, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return "", err
	}
	// Closing any descriptor of a file drops the process's SQLite locks on it,
	// so an existing one is left unopened.
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err == nil {
		err = f.Close()
	}
	if err != nil && !errors.Is(err, os.ErrExist) {
		return "", err
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return "", errors.New("it is not a regular file")
	}
	if path, err = filepath.EvalSymlinks(path); err != nil {
		return "", err
	}
	return filepath.Abs(path)
}

func (s *Store) dsn(pragmas ...string) string {
	query := url.Values{"_pragma": append([]string{"busy_timeout(15000)"}, pragmas...), "_txlock": {"immediate"}}
	path := "/" + strings.TrimPrefix(filepath.ToSlash(s.path), "/")
	return (&url.URL{Scheme: "file", Path: path, RawQuery: query.Encode()}).String()
}

// Files returns every path that a store at path may use, whether or not it
// exists. Keep them out of the reach of tools.
func Files(path string) []string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	return []string{path, path + "-wal", path + "-shm", path + "-journal", leaseDir(path)}
}

// Close closes the store. Release its leases first.
func (s *Store) Close() error {
	var errs []error
	for _, db := range []*sql.DB{s.reader, s.writer} {
		if db != nil {
			errs = append(errs, db.Close())
		}
	}
	return errors.Join(errs...)
}

// write runs fn in a transaction that holds the database's write lock.
func (s *Store) write(ctx context.Context, fn func(*sql.Tx) error) error {
	tx, err := s.writer.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	if err := fn(tx); err != nil {
		_ = tx.Rollback() // err says more
		return explain(err)
	}
	return explain(tx.Commit())
}

// explain adds the likely cause to the "disk I/O error" that SQLite gives for a
// quota, a limit on file size, and some writes to a full disk.
func explain(err error) error {
	if e, ok := errors.AsType[*sqlite.Error](err); ok && e.Code()&0xff == sqlite3.SQLITE_IOERR && !strings.HasSuffix(err.Error(), mayBeFull) {
		return fmt.Errorf("%w%s", err, mayBeFull)
	}
	return err
}

const mayBeFull = "; the disk may be full"
