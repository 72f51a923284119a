package runindex

import (
	"context"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/reins/reins/journal"
)

// sample is how far into an index a list looks to see how sparse it is.
const sample = 1000

// search is one walk along one index.
type search struct {
	journal.Filter
	// index is one of the table runs. If it is empty, the walk follows Tags[tag].
	index string
	tag   int
	// from and to bound the start of the runs, both included.
	from, to int64
}

// List implements [journal.Lister].
func (x Index) List(ctx context.Context, f journal.Filter) ([]journal.Entry, error) {
	s := search{Filter: f, index: "runs_by_id", from: math.MinInt64, to: math.MaxInt64}
	if f.After != nil {
		s.to = f.After.Started.UnixMicro()
	}
	if !f.Before.IsZero() {
		s.to = min(s.to, f.Before.UnixMicro())
	}
	if f.Run != "" || f.Prefix != "" {
		return x.walk(ctx, s)
	}
	if !f.Since.IsZero() {
		s.from = f.Since.Truncate(time.Hour).UnixMicro()
	}
	if err := x.choose(ctx, &s); err != nil {
		return nil, err
	}
	entries, err := x.walk(ctx, s)
	if err != nil || f.Since.IsZero() || f.Limit > 0 && len(entries) == f.Limit {
		return entries, err
	}
	// Then come the runs that started earlier, and have gone on since.
	s.index, s.from, s.to, s.Limit = "runs_revisited", math.MinInt64, min(s.to, s.from-1), f.Limit-len(entries)
	earlier, err := x.walk(ctx, s)
	return append(entries, earlier...), err
}

// choose picks, of the status and the tags, the one that the fewest runs have.
func (x Index) choose(ctx context.Context, s *search) error {
	switch {
	case len(s.Tags) == 0 && s.Status == "":
		s.index = "runs_by_start"
		return nil
	case len(s.Tags) == 0:
		s.index = "runs_by_status"
		return nil
	case len(s.Tags) == 1 && s.Status == "":
		s.index = ""
		return nil
	}
	var args arguments
	var probes []string
	rest := " AND started >= " + args.add(s.from) + " AND started <= " + args.add(s.to) + " ORDER BY started DESC LIMIT 1 OFFSET " + strconv.Itoa(sample) + ")"
	for _, tag := range s.Tags {
		probes = append(probes, "(SELECT started FROM tags WHERE tag = "+args.add(x.tag(tag))+rest)
	}
	if s.Status != "" {
		probes = append(probes, "(SELECT started FROM "+x.runs("runs_by_status")+" WHERE status = "+args.add(x.text(s.Status))+rest)
	}
	// The sparsest reaches furthest back, or runs out.
	reach, dest := make([]int64, len(probes)), make([]any, len(probes))
	for i := range probes {
		probes[i], dest[i] = "coalesce("+probes[i]+", -9223372036854775807)", &reach[i]
	}
	if err := x.query(ctx, "SELECT "+strings.Join(probes, ", "), args, func(row Row) error { return row.Scan(dest...) }); err != nil {
		return err
	}
	for i := range reach {
		if reach[i] <= reach[s.tag] {
			s.tag = i
		}
	}
	if s.index = ""; s.tag == len(s.Tags) {
		s.index = "runs_by_status"
	}
	return nil
}

func (x Index) walk(ctx context.Context, s search) (entries []journal.Entry, err error) {
	sql, args := x.statement(s)
	err = x.query(ctx, sql, args, func(row Row) error {
		e, err := scanEntry(row)
		entries = append(entries, e)
		return err
	})
	return entries, err
}

func (x Index) statement(s search) (string, []any) {
	var args arguments
	tables, started, key := x.tags, "t.started", "t.run"
	if s.index != "" {
		tables, started, key = x.runs(s.index), "r.started", "r.key"
	}
	conditions := []string{started + " >= " + args.add(s.from), started + " <= " + args.add(s.to)}
	where := func(set bool, condition string, values ...any) {
		if set {
			for _, value := range values {
				condition = strings.Replace(condition, "?", args.add(value), 1)
			}
			conditions = append(conditions, condition)
		}
	}
	where(s.Run != "", "r.id = ?", x.text(s.Run))
	where(s.Prefix != "", "r.id >= ? AND r.id < ?", x.text(s.Prefix), x.text(PrefixEnd(s.Prefix)))
	where(s.Status != "", "r.status = ?", x.text(s.Status))
	where(s.Roots, "r.parent = ''")
	where(!s.Since.IsZero(), "r.updated >= ?", s.Since.UnixMicro())
	where(!s.Before.IsZero(), "r.updated < ?", s.Before.UnixMicro())
	where(s.index == "runs_revisited", "r.revisited <> 0 AND r.revisited >= ?", s.Since.Truncate(time.Hour).UnixMicro())
	if s.After != nil {
		where(true, "("+started+" < ? OR r.id < ?)", s.After.Started.UnixMicro(), x.text(s.After.Run))
	}
	for i, tag := range s.Tags {
		if s.index == "" && i == s.tag {
			where(true, "t.tag = ?", x.tag(tag))
			continue
		}
		// Unlike EXISTS, this is never turned into a join with an order of its own.
		where(true, "(SELECT 1 FROM tags o WHERE o.tag = ? AND o.started = "+started+" AND o.run = "+key+") IS NOT NULL", x.tag(tag))
	}
	sql := "SELECT r.id, r.parent, r.status, r.started, r.updated, r.background, r.seq FROM " + tables +
		" WHERE " + strings.Join(conditions, " AND ") + " ORDER BY " + started + " DESC, r.id DESC"
	if s.Limit > 0 {
		sql += " LIMIT " + strconv.Itoa(s.Limit)
	}
	return sql, args
}
