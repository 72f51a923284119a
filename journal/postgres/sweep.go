package postgres

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river"
)

const sweepInterval = 3 * time.Second

// sweepLock is "Reis" in ASCII.
const sweepLock = 0x52656973

// orphans are the runs that are due, with no holder and no worker on the way. A job
// stays "running" when its process dies, so it counts only as long as a lease would.
// Unlike a join, EXCEPT cannot become quadratic under stale statistics.
const orphans = `SELECT id FROM runs WHERE due
EXCEPT SELECT run FROM leases WHERE ` + live + `
EXCEPT SELECT args->>'run' FROM river_job WHERE state IN ('available', 'scheduled', 'retryable')
	OR state = 'running' AND attempted_at > now() - interval '15 seconds'
LIMIT 5000`

// litter removes the leases and jobs that dead processes have left.
const litter = `WITH ended AS (DELETE FROM leases WHERE run = ANY (ARRAY(
	SELECT run FROM leases WHERE expires < now() - interval '1 hour' AND NOT ` + live + ` LIMIT 5000 FOR UPDATE SKIP LOCKED)))
DELETE FROM river_job WHERE id = ANY (ARRAY(
	SELECT id FROM river_job WHERE state = 'running' AND attempted_at < now() - interval '1 hour'
	AND NOT EXISTS (SELECT FROM leases WHERE run = args->>'run') LIMIT 5000 FOR UPDATE SKIP LOCKED))`

// sweep wakes workers for the runs of processes that have died or stalled.
func (s *Store) sweep(ctx context.Context) error {
	err := pgx.BeginFunc(ctx, s.chores, func(tx pgx.Tx) error {
		// Two at once would wake every run twice.
		var alone bool
		if err := tx.QueryRow(ctx, `SELECT pg_try_advisory_xact_lock($1)`, sweepLock).Scan(&alone); err != nil || !alone {
			return err
		}
		rows, _ := tx.Query(ctx, orphans, pgx.QueryExecModeCacheDescribe)
		jobs, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (river.InsertManyParams, error) {
			var job wakeUp
			err := row.Scan(&job.Run)
			return river.InsertManyParams{Args: job, InsertOpts: urgently}, err
		})
		if err == nil && len(jobs) > 0 {
			_, err = s.queue.InsertManyTx(ctx, tx, jobs)
		}
		return err
	})
	if err == nil {
		_, err = s.chores.Exec(ctx, litter, pgx.QueryExecModeCacheDescribe)
	}
	return err
}
