// Package store opens the store that a config names.
package store

import (
	"context"
	"errors"
	"strings"

	"github.com/reins/reins/internal/backend"
	"github.com/reins/reins/internal/opaque"
	"github.com/reins/reins/journal"
	"github.com/reins/reins/journal/sqlite"
)

// Store is a durable store, with all the optional parts.
type Store interface {
	journal.Store
	journal.Lister
	journal.Archive
	journal.Mailbox
	journal.Purger
	// Backend is for [Backend] to open.
	Backend() opaque.Value[backend.Backend]
	Close() error
}

// Backend returns what a server needs of s beyond the journal.
func Backend(s Store) backend.Backend { return *opaque.Open(s.Backend()) }

// IsURL tells the location of a database server from the path of a file.
func IsURL(location string) bool { return strings.Contains(location, "://") }

// Open opens the store at a path or a postgres:// URL, and creates it if need be.
func Open(ctx context.Context, location string) (Store, error) {
	if IsURL(location) {
		return nil, errors.New("a store's location must be the path of a SQLite file")
	}
	s, err := sqlite.Open(ctx, location)
	if err != nil {
		return nil, err
	}
	return s, nil
}
