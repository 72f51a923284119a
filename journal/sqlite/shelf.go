package sqlite

import (
	"context"
	"database/sql"
	"time"

	"github.com/reins/reins/internal/backend"
	"github.com/reins/reins/internal/runindex"
	"github.com/reins/reins/journal"
)

// shelf implements [backend.Shelf].
type shelf struct{ store *Store }

func (s shelf) Put(ctx context.Context, item backend.Item) error {
	_, err := s.put(ctx, item, true)
	return err
}

func (s shelf) Add(ctx context.Context, item backend.Item) (bool, error) {
	return s.put(ctx, item, false)
}

// put also clears away more expired items than it can add.
func (s shelf) put(ctx context.Context, item backend.Item, replace bool) (stored bool, err error) {
	now, expires := time.Now().UnixMicro(), sql.NullInt64{Int64: item.Expires.UnixMicro(), Valid: !item.Expires.IsZero()}
	w := s.store.writer
	err = w.write(ctx, func() (err error) {
		if _, err := w.exec(`DELETE FROM shelf WHERE rowid IN (SELECT rowid FROM shelf WHERE expires <= ? LIMIT 16)`, now); err != nil {
			return err
		}
		stored, err = changed(w.exec(`INSERT INTO shelf (kind, key, value, expires) VALUES (?, ?, coalesce(?, x''), ?)
			ON CONFLICT DO UPDATE SET value = excluded.value, expires = excluded.expires WHERE ? OR expires <= ?`,
			item.Kind, item.Key, item.Value, expires, replace, now))
		return err
	})
	return stored && err == nil, err
}

func (s shelf) Get(ctx context.Context, kind, key string) (backend.Item, error) {
	items, err := s.between(ctx, kind, key, key)
	if err != nil {
		return backend.Item{}, err
	}
	if len(items) == 0 {
		return backend.Item{}, journal.ErrNotFound
	}
	return items[0], nil
}

func (s shelf) Items(ctx context.Context, kind, prefix string) ([]backend.Item, error) {
	return s.between(ctx, kind, prefix, runindex.PrefixEnd(prefix))
}

func (s shelf) between(ctx context.Context, kind, first, last string) (items []backend.Item, err error) {
	err = s.store.query(ctx, `SELECT key, value, expires FROM shelf
		WHERE kind = ? AND key BETWEEN ? AND ? AND (expires IS NULL OR expires > ?) ORDER BY key`,
		[]any{kind, first, last, time.Now().UnixMicro()}, func(row runindex.Row) error {
			item, expires := backend.Item{Kind: kind}, sql.NullInt64{}
			err := row.Scan(&item.Key, &item.Value, &expires)
			if expires.Valid {
				item.Expires = time.UnixMicro(expires.Int64).UTC()
			}
			items = append(items, item)
			return err
		})
	return items, err
}

func (s shelf) Remove(ctx context.Context, item backend.Item) (bool, error) {
	return s.store.writer.writeOne(ctx, `DELETE FROM shelf
		WHERE kind = ? AND key = ? AND value = coalesce(?, x'') AND (expires IS NULL OR expires > ?)`,
		item.Kind, item.Key, item.Value, time.Now().UnixMicro())
}
