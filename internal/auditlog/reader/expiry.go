package reader

import (
	"context"
	"time"

	"github.com/agentaudit/agentaudit/internal/auditlog/chain"
	"github.com/agentaudit/agentaudit/internal/storage"
)

// MaxUploadDelay is the longest upload delay that batching and clock skew explain. A segment
// stored later may be a copy with a short lock, so its lock does not show the retention.
const MaxUploadDelay = 15 * time.Minute

// An Expiry defines which records may be absent from a store: those from before Before, or
// older than Retention. With neither set, the store's compliance locks decide.
type Expiry struct {
	Before    time.Time
	Retention storage.Period
}

// An ExpiryRule is the reason why absent records count as expired.
type ExpiryRule int

// The rules.
const (
	NotExpired ExpiryRule = iota
	ExpiredByDate
	ExpiredByRetention
	ExpiredByLock
)

// FindRule returns the rule under which absent records of chain id have expired at now.
// None of them was recorded after latest, which is zero if unknown. lockPeriod is the
// duration of the compliance lock on the collector's oldest segment, or zero.
func (e Expiry) FindRule(id chain.ID, latest, now time.Time, lockPeriod time.Duration) ExpiryRule {
	switch latest = BoundRecordTime(id, latest); {
	case !latest.After(e.Before):
		return ExpiredByDate
	case !e.Retention.IsZero() && e.Retention.After(latest).Before(now):
		return ExpiredByRetention
	case e.Retention.IsZero() && e.Before.IsZero() && lockPeriod > 0 && latest.Add(lockPeriod).Before(now):
		return ExpiredByLock
	}
	return NotExpired
}

// BoundRecordTime returns the end of the UTC day of chain id, when a new chain opens, or
// latest if that is set and earlier.
func BoundRecordTime(id chain.ID, latest time.Time) time.Time {
	dayEnd := id.StartTime().Truncate(24 * time.Hour).Add(24 * time.Hour)
	if !latest.IsZero() && latest.Before(dayEnd) {
		return latest
	}
	return dayEnd
}

// FindLockPeriod returns the duration of the compliance lock on the collector's oldest
// segment, or zero. If the collector has no segment left, it returns the longest of the others'.
func (r *Reader) FindLockPeriod(ctx context.Context, collector string) (time.Duration, error) {
	if !r.Store.Capabilities().Retention {
		return 0, nil
	}
	period, found, err := r.readLockPeriod(ctx, collector)
	if found || err != nil {
		return period, err
	}
	collectors, err := r.listCollectors(ctx)
	for _, other := range collectors {
		otherPeriod, _, err := r.readLockPeriod(ctx, other)
		if err != nil {
			return 0, err
		}
		period = max(period, otherPeriod)
	}
	return period, err
}

func (r *Reader) readLockPeriod(ctx context.Context, collector string) (period time.Duration, found bool, _ error) {
	for ref, err := range r.list(ctx, collector, "") {
		if err != nil {
			return 0, false, err
		}
		h, err := r.ReadHeader(ctx, ref)
		if err != nil && !IsInvalidSegment(err) {
			return 0, false, err
		}
		if err != nil || ref.Stored.Sub(h.Index.When.Min) > MaxUploadDelay {
			continue
		}
		lock, err := r.Store.GetLock(ctx, ref.Object)
		if lock.Mode == storage.Compliance {
			period = lock.Until.Sub(ref.Stored)
		}
		return period, true, err
	}
	return 0, false, nil
}
