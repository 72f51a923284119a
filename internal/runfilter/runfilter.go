// Package runfilter reads the words with which people pick runs, in flags and in URLs.
package runfilter

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/reins/reins/internal/event"
	"github.com/reins/reins/internal/near"
	"github.com/reins/reins/journal"
	"github.com/reins/reins/taskstate"
)

// Selection picks runs. What is empty is not asked for.
type Selection struct {
	Status, Rule, Decision, User string
	// Since and Before are times, or ages such as 7d.
	Since, Before string
	// Labels are each a name, or name=value.
	Labels []string
}

// Filter returns the selection as a store takes it.
func (s Selection) Filter(now time.Time) (f journal.Filter, err error) {
	if err := cmp.Or(oneOf("status", s.Status, taskstate.Statuses()), oneOf("decision", s.Decision, taskstate.AtBeforeTool.Decisions())); err != nil {
		return f, err
	}
	f.Status = s.Status
	for field, values := range map[string][]string{"rule": {s.Rule}, "decision": {s.Decision}, "user": {s.User}, "label": s.Labels} {
		for _, value := range values {
			if value != "" {
				f.Tags = append(f.Tags, event.Tag(field, value))
			}
		}
	}
	if f.Since, err = Moment(s.Since, now); err == nil {
		f.Before, err = Moment(s.Before, now)
	}
	return f, err
}

func oneOf[S ~string](field, value string, known []S) error {
	if value == "" || slices.Contains(known, S(value)) {
		return nil
	}
	return fmt.Errorf("%s: unknown value %q; %s", field, value, near.Hint(value, known))
}

// Moment reads a time, or an age before now. Empty gives the zero time.
func Moment(text string, now time.Time) (time.Time, error) {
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
