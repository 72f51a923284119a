package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/reins/reins/internal/event"
	"github.com/reins/reins/internal/near"
	"github.com/reins/reins/journal"
	"github.com/reins/reins/taskstate"
)

// selection is the flags that pick runs.
type selection struct {
	status, rule, decision, user, since, before string
	labels                                      []string
}

// checkGiven keeps an unset shell variable from widening the selection.
func (s selection) checkGiven(cmd *cobra.Command) error {
	for flag, empty := range map[string]bool{
		"status": s.status == "", "rule": s.rule == "", "decision": s.decision == "", "user": s.user == "",
		"since": s.since == "", "older-than": s.before == "", "label": slices.Contains(s.labels, ""),
	} {
		if empty && cmd.Flags().Changed(flag) {
			return fmt.Errorf("--%s is empty; give it a value, or leave it out", flag)
		}
	}
	return nil
}

func (s selection) filter(now time.Time) (f journal.Filter, err error) {
	if err := cmp.Or(oneOf("status", s.status, taskstate.Statuses()), oneOf("decision", s.decision, taskstate.AtBeforeTool.Decisions())); err != nil {
		return f, err
	}
	f.Status = s.status
	for field, values := range map[string][]string{"rule": {s.rule}, "decision": {s.decision}, "user": {s.user}, "label": s.labels} {
		for _, value := range values {
			if value != "" {
				f.Tags = append(f.Tags, event.Tag(field, value))
			}
		}
	}
	if f.Since, err = moment(s.since, now); err == nil {
		f.Before, err = moment(s.before, now)
	}
	return f, err
}

func oneOf[S ~string](flag, value string, known []S) error {
	if value == "" || slices.Contains(known, S(value)) {
		return nil
	}
	return fmt.Errorf("--%s: unknown value %q; %s", flag, value, near.Hint(value, known))
}

// moment reads a time, or an age before now. Empty gives the zero time.
func moment(text string, now time.Time) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	if days, err := strconv.ParseUint(strings.TrimSuffix(text, "d"), 10, 16); err == nil && strings.HasSuffix(text, "d") {
		return now.AddDate(0, 0, -int(days)), nil
	}
	if age, err := time.ParseDuration(text); err == nil && age >= 0 {
		return now.Add(-age), nil
	}
	for _, layout := range []string{time.RFC3339, time.DateTime, time.DateOnly} {
		if t, err := time.ParseInLocation(layout, text, time.Local); err == nil {
			return t, nil
		}
	}
	return time.Time{}, fmt.Errorf("%q is no age such as 90d or 12h, and no time such as 2026-01-31 or 2026-01-31T09:00:00Z", text)
}
