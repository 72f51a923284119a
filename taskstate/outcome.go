package taskstate

import (
	"slices"

	"github.com/reins/reins/internal/opaque"
)

// Merge returns the verdict that prevails among these at the input's point, or the
// point's default, and whether the item is refused. It knows of no approvals.
func Merge(in Input, verdicts []Verdict) (prevailing Verdict, refused bool) {
	facts := opaque.Open(in)
	enforced := slices.DeleteFunc(slices.Clone(verdicts), func(v Verdict) bool { return v.Mode != Enforce })
	if len(enforced) == 0 {
		enforced = (&State{facts: *facts.State}).byDefault(Point(facts.Point))
	}
	o := merge(enforced)
	return o.label(), o.refusal != nil
}
