package evidence

import (
	"cmp"
	"crypto/ed25519"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
)

// conclude checks what only the whole export and the outside world can tell.
func (v *verifier) conclude() *Failure {
	root := v.runs[v.report.RunID]
	v.report.Head, v.report.Status = root.head.Hash.String(), root.status
	return cmp.Or(v.checkChildren(), v.checkKeys(), v.checkHead())
}

func (v *verifier) checkChildren() *Failure {
	for _, id := range slices.Sorted(maps.Keys(v.children)) {
		c := v.children[id]
		for _, stop := range c.stops {
			if stop.borneOutBy == 0 {
				return &Failure{Run: c.parent, Record: stop.seq, Why: fmt.Sprintf("the export has no run %s with the stop that it reports", id)}
			}
		}
		if v.runs[id] == nil {
			v.unchecked("run %s, which is not in the export: it was cut off before it began, or has been left out", id)
		}
	}
	return nil
}

// checkKeys asks for a trusted seal on a run's last record. That covers all records
// before it, and those of children up to the stops that it reports, so earlier seals
// may be by keys that have been retired.
func (v *verifier) checkKeys() *Failure {
	covered := map[string]int64{}
	for _, id := range v.order {
		r, own := v.runs[id], v.children[id]
		if own != nil {
			covered[id] = own.coveredBy(covered[own.parent])
		}
		switch {
		case slices.ContainsFunc(v.expect.Keys, func(key ed25519.PublicKey) bool { return hex.EncodeToString(key) == r.key }):
			covered[id] = r.head.Seq
		case covered[id] == r.head.Seq:
		case len(v.expect.Keys) == 0 && r.key == "":
			v.unchecked("who wrote the record: it does not end with a seal")
		case len(v.expect.Keys) == 0:
			v.unchecked("who holds the key %s, which sealed the record: no public key was given", r.key)
		case own != nil && (own.open || covered[own.parent] < v.runs[own.parent].head.Seq):
			v.unchecked("who wrote run %s from record %d on: it was cut off, and no trusted seal covers that part", id, covered[id]+1)
		case r.key == "":
			return &Failure{Run: id, Record: r.head.Seq, Why: "it is the run's last and has no seal, so the key does not vouch for it"}
		default:
			return &Failure{Run: id, Record: r.head.Seq, Why: "it is sealed by another key, " + r.key}
		}
	}
	return nil
}

func (v *verifier) checkHead() *Failure {
	id := v.report.RunID
	root := v.runs[id]
	switch {
	case v.expect.Head == "":
		v.unchecked("that this is all of the run, and no rebuilt or earlier copy: no head was given to compare with")
		return nil
	case root.expectedAt == 0:
		return &Failure{Run: id, Record: root.head.Seq, Why: "neither it nor any record before it has the expected head"}
	case root.expectedAt < root.lastWork:
		return &Failure{Run: id, Record: root.expectedAt + 1, Why: "the run goes on past the expected head"}
	case root.expectedAt < root.head.Seq:
		v.unchecked("the erasure, which came after the expected head")
	}
	covered := map[string]int64{id: root.expectedAt}
	for _, id := range v.order[1:] {
		own := v.children[id]
		switch covered[id] = own.coveredBy(covered[own.parent]); {
		case covered[id] == v.runs[id].lastWork:
		case own.open || covered[own.parent] < v.runs[own.parent].lastWork:
			v.unchecked("that run %s is as it was from record %d on: it was cut off, and the head does not cover that part", id, covered[id]+1)
		default:
			return &Failure{Run: id, Record: covered[id] + 1, Why: "the run goes on past the last stop that its parent has under the expected head"}
		}
	}
	return nil
}
