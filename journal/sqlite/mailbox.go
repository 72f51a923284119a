package sqlite

import (
	"context"

	"github.com/reins/reins/journal"
)

// Post implements [journal.Mailbox].
func (s *Store) Post(ctx context.Context, run string, body []byte) error {
	_, err := s.writer.writeOne(ctx, `INSERT INTO requests (run, body) VALUES (?, ?)`, run, body)
	return err
}

const selectRequests = `SELECT id, body FROM requests WHERE run = ? ORDER BY id`

// Requests implements [journal.Mailbox].
func (s *Store) Requests(ctx context.Context, run string) ([]journal.Request, error) {
	rows, err := s.lookups.requests.QueryContext(ctx, run)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var requests []journal.Request
	for rows.Next() {
		var r journal.Request
		if err := rows.Scan(&r.ID, &r.Body); err != nil {
			return nil, err
		}
		requests = append(requests, r)
	}
	return requests, rows.Err()
}

// Drop implements [journal.Mailbox].
func (s *Store) Drop(ctx context.Context, id int64) error {
	_, err := s.writer.writeOne(ctx, `DELETE FROM requests WHERE id = ?`, id)
	return err
}
