package sqlite

import (
	"context"

	"github.com/reins/reins/internal/backend"
	"github.com/reins/reins/internal/opaque"
	"github.com/reins/reins/internal/runindex"
)

// server is the store as Reins' own server sees it.
type server struct {
	runindex.Index
	shelf
	store *Store
}

// Backend is for Reins' own server.
func (s *Store) Backend() opaque.Value[backend.Backend] {
	var b backend.Backend = server{s.index(), shelf{s}, s}
	return opaque.Wrap(&b)
}

func (b server) Ping(ctx context.Context) error {
	_, err := version(ctx, b.store.reader)
	return err
}

func (s *Store) index() runindex.Index {
	text := func(s string) any { return s }
	return runindex.Index{
		Query: s.query, Text: text, Tag: text,
		Runs: func(index string) string {
			if index == "runs_by_id" {
				index = "sqlite_autoindex_runs_1" // SQLite's name for that of the UNIQUE column
			}
			return "runs r INDEXED BY " + index
		},
		Tags: "tags t CROSS JOIN runs r ON r.key = t.run",
	}
}

func (s *Store) query(ctx context.Context, query string, args []any, row func(runindex.Row) error) error {
	rows, err := s.reader.QueryContext(ctx, query, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := row(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}
