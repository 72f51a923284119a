package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/reins/reins/internal/backend"
	"github.com/reins/reins/internal/runindex"
	"github.com/reins/reins/journal"
)

// appendStatements are those that every step runs.
type appendStatements struct{ advance, record *sql.Stmt }

func (a *appendStatements) prepare(ctx context.Context, db *sql.DB) (err error) {
	a.advance, err = db.PrepareContext(ctx, `UPDATE runs SET seq = ?, head = ?, updated = ?
		WHERE key = ? AND epoch = ? AND seq = ? AND head = ?`)
	if err != nil {
		return err
	}
	a.record, err = db.PrepareContext(ctx, `INSERT INTO records (run, seq, envelope, hash, seal, digest, salt, content)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?)`)
	return err
}

func (l *lease) Append(ctx context.Context, b journal.Batch) error {
	if !l.lock.Locked() {
		return journal.ErrStale
	}
	next := *l
	err := l.store.write(ctx, func(tx *sql.Tx) error {
		if err := next.advance(ctx, tx, b); err != nil {
			return err
		}
		insert := tx.StmtContext(ctx, l.store.appends.record)
		for _, r := range b.Records {
			var seal, digest, salt, content any
			if r.Seal != nil {
				seal = r.Seal
			}
			if r.Digest != (journal.Hash{}) {
				digest = r.Digest[:]
			}
			if r.Content != nil {
				salt, content = r.Salt, string(r.Content)
			}
			if _, err := insert.ExecContext(ctx, next.key, r.Seq, string(r.Envelope), r.Hash[:], seal, digest, salt, content); err != nil {
				return err
			}
		}
		if b.Erase {
			if err := next.erase(ctx, tx); err != nil {
				return err
			}
		}
		return next.index(ctx, tx, b)
	})
	if err == nil {
		*l = next
	}
	return err
}

// advance moves the run's head, if the lease and the head are the expected ones.
func (l *lease) advance(ctx context.Context, tx *sql.Tx, b journal.Batch) error {
	head, e := b.Records[len(b.Records)-1].Head(), b.Entry
	if l.key == 0 && b.After == (journal.Head{}) {
		l.started = e.Started.UnixMicro()
		x := l.indexedAs(e)
		l.indexed, l.reopened = x, x.due
		err := tx.QueryRowContext(ctx, `INSERT INTO runs (id, parent, epoch, seq, head, started, updated, status, revisited, background, due)
			VALUES (?, ?, 1, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING RETURNING key, epoch`,
			l.run, e.Parent, head.Seq, head.Hash[:], l.started, e.Updated.UnixMicro(), x.status, x.revisited, x.background, x.due).Scan(&l.key, &l.epoch)
		if errors.Is(err, sql.ErrNoRows) {
			return journal.ErrStale
		}
		return err
	}
	result, err := tx.StmtContext(ctx, l.store.appends.advance).ExecContext(ctx,
		head.Seq, head.Hash[:], e.Updated.UnixMicro(), l.key, l.epoch, b.After.Seq, b.After.Hash[:])
	if err != nil {
		return err
	}
	if changed, err := result.RowsAffected(); err != nil || changed == 1 {
		return err
	}
	return journal.ErrStale
}

func (l *lease) indexedAs(e journal.Entry) indexed {
	return indexed{e.Status, runindex.Revisited(time.UnixMicro(l.started), e.Updated), e.Background, backend.Due(e)}
}

// index writes what seldom changes, and only when it does: each index page that
// is touched is one more to sync.
func (l *lease) index(ctx context.Context, tx *sql.Tx, b journal.Batch) error {
	if x := l.indexedAs(b.Entry); x != l.indexed {
		l.indexed, l.reopened = x, l.reopened || x.due && !l.indexed.due
		if _, err := tx.ExecContext(ctx, `UPDATE runs SET status = ?, revisited = ?, background = ?, due = ? WHERE key = ?`,
			x.status, x.revisited, x.background, x.due, l.key); err != nil {
			return err
		}
	}
	for _, tag := range b.Tags {
		if _, err := tx.ExecContext(ctx, `INSERT OR IGNORE INTO tags (tag, started, run) VALUES (?, ?, ?)`, tag, l.started, l.key); err != nil {
			return err
		}
	}
	for digest, archive := range b.Policies {
		if _, err := tx.ExecContext(ctx, `INSERT OR IGNORE INTO policies (digest, archive) VALUES (?, ?)`, digest, archive); err != nil {
			return err
		}
	}
	return nil
}
