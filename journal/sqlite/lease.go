package sqlite

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/hex"
	"errors"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/reins/reins/journal"
)

// lease is the lock on a run's file, with the epoch that fences its appends in
// case the lock was lost, say because someone removed the file.
type lease struct {
	store *Store
	run   string
	lock  *flock.Flock
	// key and epoch are zero until the run exists.
	key, epoch int64
	started    int64
	// indexed is what the index has, and reopened says that this lease made the run due.
	indexed  indexed
	reopened bool
}

// indexed is the part of a run's row that seldom changes.
type indexed struct {
	status          string
	revisited       int64
	background, due bool
}

func leaseDir(path string) string { return path + "-leases" }

func (s *Store) leasePath(run string) string {
	name := sha256.Sum256([]byte(run))
	return filepath.Join(leaseDir(s.path), hex.EncodeToString(name[:16]))
}

// Acquire implements [journal.Store].
func (s *Store) Acquire(ctx context.Context, run string) (journal.Lease, error) {
	if err := os.MkdirAll(leaseDir(s.path), 0o700); err != nil {
		return nil, err
	}
	lock, err := lockFile(s.leasePath(run))
	if err != nil {
		return nil, err
	}
	l := &lease{store: s, run: run, lock: lock}
	err = s.write(ctx, func(tx *sql.Tx) error {
		return tx.QueryRowContext(ctx, `UPDATE runs SET epoch = epoch + 1 WHERE id = ?
			RETURNING key, epoch, started, status, revisited, background, due`, run).
			Scan(&l.key, &l.epoch, &l.started, &l.indexed.status, &l.indexed.revisited, &l.indexed.background, &l.indexed.due)
	})
	if err != nil && !errors.Is(err, sql.ErrNoRows) {
		return nil, errors.Join(err, l.Release())
	}
	return l, nil
}

// lockFile locks the file at path. A holder removes its file as it lets go, so
// a lock counts only if the file is still there once it is taken.
func lockFile(path string) (*flock.Flock, error) {
	for {
		lock := flock.New(path)
		locked, err := lock.TryLock()
		if err != nil {
			return nil, err
		}
		if !locked {
			return nil, journal.ErrBusy
		}
		if stillAtPath(lock) {
			return lock, nil
		}
		if err := lock.Close(); err != nil {
			return nil, err
		}
	}
}

func stillAtPath(lock *flock.Flock) bool {
	held, err := lock.Stat()
	if err != nil {
		return false
	}
	named, err := os.Stat(lock.Path())
	return err == nil && os.SameFile(held, named)
}

func (l *lease) Release() error {
	if !l.lock.Locked() {
		return nil
	}
	if l.indexed.due {
		defer l.store.wake(l.run, l.reopened)
	}
	if stillAtPath(l.lock) {
		_ = os.Remove(l.lock.Path()) // a file left behind is only untidy
	}
	return l.lock.Close()
}
