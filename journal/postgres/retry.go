package postgres

import (
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// outOfReach reports whether err says that the database or the connection has gone,
// and not that it refused a statement.
func outOfReach(err error) bool {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		// A lost connection, a shutdown or start, a stalled transaction that was ended,
		// too many connections, and a standby that has not been promoted yet.
		return strings.HasPrefix(e.Code, "08") || strings.HasPrefix(e.Code, "57P") || e.Code == "25P03" || e.Code == "53300" || e.Code == "25006"
	}
	_, connecting := errors.AsType[*pgconn.ConnectError](err)
	_, network := errors.AsType[net.Error](err)
	return connecting || network || pgconn.SafeToRetry(err) ||
		errors.Is(err, pgconn.ErrConnClosed) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}

// sleep reports whether it slept all of d.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}

// every does a chore until ctx ends, and soon again if it fails.
func every(ctx context.Context, interval time.Duration, chore func(context.Context) error) {
	for wait := interval; sleep(ctx, wait); {
		limited, cancel := context.WithTimeout(ctx, leaseTime/2)
		if wait = interval; chore(limited) != nil {
			wait = min(interval, 500*time.Millisecond)
		}
		cancel()
	}
}
