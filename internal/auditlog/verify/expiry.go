package verify

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/agentaudit/agentaudit/internal/auditlog/chain"
	"github.com/agentaudit/agentaudit/internal/auditlog/reader"
)

// A missingRange is a range of records that existed and is not in the store.
type missingRange struct {
	id       chain.ID
	from, to int64
	// latest is an upper bound on the records' times, or zero.
	latest time.Time
	// evidence describes what proves that they existed, unless that is a later segment of the chain.
	evidence   string
	checkpoint *pinnedCheckpoint
}

// classifyMissingRanges reports each range as expired or missing.
func (v *verifier) classifyMissingRanges() {
	// The lock on a collector's oldest segment best approximates the locks on earlier ones. For a
	// collector without segments, use the longest lock of the others.
	var longest time.Duration
	for _, lockPeriod := range v.retention {
		longest = max(longest, lockPeriod)
	}
	// Of two ranges with the same start, only the longer one is reported.
	slices.SortStableFunc(v.missingRanges, func(a, b missingRange) int {
		return cmp.Or(compareIDs(a.id, b.id), cmp.Compare(a.from, b.from), cmp.Compare(b.to, a.to))
	})
	expired := false
	for i, a := range v.missingRanges {
		if i == 0 || a.id != v.missingRanges[i-1].id || a.from != v.missingRanges[i-1].from {
			lockPeriod, seen := v.retention[a.id.Collector]
			if !seen {
				lockPeriod = longest
			}
			reason := v.explainExpiry(a, lockPeriod)
			if expired = reason != ""; expired {
				v.addNote(newFinding(Expired, a.id.String(), "%s gone, and due to expire: %s", a.describeSeqs(), reason).withSeq(a.from))
			} else {
				v.addFailure(a.toFinding())
			}
		}
		if a.checkpoint != nil {
			a.checkpoint.expired = expired
		}
	}
}

// explainExpiry returns the reason why the records count as expired, or "".
func (v *verifier) explainExpiry(a missingRange, lockPeriod time.Duration) string {
	o := v.options
	switch (reader.Expiry{Before: o.ExpiredBefore, Retention: o.Retention}).FindRule(a.id, a.latest, o.Now, lockPeriod) {
	case reader.ExpiredByDate:
		return "from before " + formatTime(o.ExpiredBefore)
	case reader.ExpiredByRetention:
		return "older than " + o.Retention.String()
	case reader.ExpiredByLock:
		return fmt.Sprintf("older than the %s for which the oldest segment left was locked", formatDuration(lockPeriod))
	default:
		return ""
	}
}

func (a missingRange) describeSeqs() string {
	if a.to == a.from+1 {
		return fmt.Sprintf("seq %d is", a.from)
	}
	return fmt.Sprintf("seq %d to %d are", a.from, a.to-1)
}

func (a missingRange) toFinding() Finding {
	detail := a.describeSeqs() + " not in the store"
	switch {
	case a.evidence == "":
	case a.from == 0:
		detail = fmt.Sprintf("the chain is not in the store, but %s shows that it had %s", a.evidence, FormatCount(a.to, "record", "records"))
	default:
		detail = fmt.Sprintf("its end is cut off: %s, but %s shows that it had %d records", detail, a.evidence, a.to)
	}
	return newFinding(Missing, a.id.String(), "%s", detail).withSeq(a.from)
}
