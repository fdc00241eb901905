package query

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/agentaudit/agentaudit/internal/auditlog/chain"
	"github.com/agentaudit/agentaudit/internal/auditlog/reader"
)

// Expectations specify the records that a store must contain, beyond those that its segments imply.
type Expectations struct {
	// Checkpoints are from an earlier verification.
	Checkpoints []chain.Checkpoint
	Expiry      reader.Expiry
}

// SetExpectations sets what the reader's scans require of the store.
func (rd *Reader) SetExpectations(expected Expectations) *Reader {
	rd.expectations = expected
	return rd
}

// A missingRange is the records with seq in [from, to) that existed but are not in the store.
type missingRange struct {
	id       chain.ID
	from, to int64
	// latest is zero, or a time after which none of them was recorded.
	latest time.Time
	// provenBy names the proof that the records existed. It is "" if that is a later segment of their
	// chain.
	provenBy    string
	proofStored time.Time
}

func (a missingRange) String() string {
	text := fmt.Sprintf("%s: seq %d to %d are not in the store", a.id, a.from, a.to-1)
	if a.provenBy != "" {
		text += ", but " + a.provenBy + " shows that they existed"
	}
	return text
}

type missingRangeKey struct {
	id   chain.ID
	from int64
}

// missingRangeState is the scan state that persists between listings.
type missingRangeState struct {
	// deadlines has the time after which each range no longer counts as an upload in flight.
	deadlines map[missingRangeKey]time.Time
	// resolved has the ranges that were reported or have expired.
	resolved    map[missingRangeKey]bool
	lockPeriods map[string]time.Duration
}

// followTimeoutFactor multiplies uploadTimeout for a follower, which does not block on the wait.
const followTimeoutFactor = 12

// reportMissingRanges reports missing records, and returns whether any may still be in flight: writers
// upload segments in any order, and a concurrent listing can skip one.
func (s *scan) reportMissingRanges(ctx context.Context) (pending bool, err error) {
	ranges, err := s.findMissingRanges(ctx)
	if err != nil {
		return false, err
	}
	state, now, timeout := &s.missingRanges, time.Now(), s.uploadTimeout
	if state.resolved == nil {
		*state = missingRangeState{map[missingRangeKey]time.Time{}, map[missingRangeKey]bool{}, map[string]time.Duration{}}
	}
	if s.isRepeatRound {
		timeout *= followTimeoutFactor
	}
	for _, a := range ranges {
		key := missingRangeKey{a.id, a.from}
		if state.resolved[key] || reader.BoundRecordTime(a.id, a.latest).Add(maxClockSkew).Before(s.query.Since) {
			continue
		}
		lockPeriod, err := s.getLockPeriod(ctx, a.id.Collector)
		if err != nil {
			return false, err
		}
		deadline, known := state.deadlines[key]
		if !known {
			// The store's clock may be ahead of this one.
			deadline = now.Add(timeout - max(0, now.Sub(a.proofStored)))
			state.deadlines[key] = deadline
		}
		switch {
		case s.expectations.Expiry.FindRule(a.id, a.latest, now, lockPeriod) != reader.NotExpired:
			state.resolved[key] = true
		case now.Before(deadline) || !known && !a.proofStored.IsZero():
			pending = true
		default:
			state.resolved[key], s.result.HasMissingRecords = true, true
			s.addProblem(a.String())
		}
	}
	return pending, nil
}

// findMissingRanges returns the gaps within chains, and the truncated chain ends that successors and
// checkpoints reveal.
func (s *scan) findMissingRanges(ctx context.Context) (ranges []missingRange, _ error) {
	ids := slices.SortedFunc(maps.Keys(s.cursors), func(a, b chain.ID) int {
		return cmp.Or(strings.Compare(a.Collector, b.Collector), strings.Compare(a.Chain, b.Chain))
	})
	if err := s.readPredecessors(ctx, ids); err != nil {
		return nil, err
	}
	requireCheckpoint := func(checkpoint chain.Checkpoint, a missingRange) {
		if c := cmp.Or(s.cursors[checkpoint.ID], &cursor{}); checkpoint.Size > c.endSeq && !c.invalidTail {
			a.id, a.from, a.to = checkpoint.ID, c.endSeq, checkpoint.Size
			ranges = append(ranges, a)
		}
	}
	for _, id := range ids {
		c := s.cursors[id]
		if ranges = append(ranges, c.gaps...); c.predecessor != nil {
			requireCheckpoint(*c.predecessor, missingRange{latest: id.StartTime(), provenBy: "its successor " + id.Chain, proofStored: c.firstSegment.Stored})
		}
	}
	for _, checkpoint := range s.expectations.Checkpoints {
		requireCheckpoint(checkpoint, missingRange{provenBy: "the checkpoint of an earlier verification"})
	}
	return ranges, nil
}

// rolloverDelay is the maximum time between a chain's stop record and its successor's start record in
// a running collector.
const rolloverDelay = 2 * time.Millisecond

// readPredecessors reads the start record of each chain of the sorted ids that may follow a missing one.
func (s *scan) readPredecessors(ctx context.Context, ids []chain.ID) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxConcurrentRequests / 4)
	for i, id := range ids {
		c := s.cursors[id]
		if c.firstSegment == nil || c.predecessorRead || id.StartTime().Add(maxClockSkew).Before(s.query.Since) {
			continue
		}
		// A daily rollover leaves no time for a chain in between, which saves most reads.
		if i > 0 && ids[i-1].Collector == id.Collector {
			if previous := s.cursors[ids[i-1]]; previous.closed && id.StartTime().Sub(previous.contiguousSummary.when.Max).Abs() <= rolloverDelay {
				continue
			}
		}
		c.predecessorRead = true
		group.Go(func() error {
			return s.reportIfInvalid(s.readSegment(ctx, *c.firstSegment, func(lines []byte) error {
				line, _, _ := bytes.Cut(lines, []byte("\n"))
				start, _ := chain.ParseLifecycleClaims(line) // verify reports a malformed start record.
				if checkpoint, err := chain.ParseCheckpoint(start.Predecessor); err == nil {
					c.predecessor = &checkpoint
				}
				return nil
			}))
		})
	}
	return group.Wait()
}

// getLockPeriod caches the result of reader.Reader.FindLockPeriod.
func (s *scan) getLockPeriod(ctx context.Context, collector string) (time.Duration, error) {
	period, known := s.missingRanges.lockPeriods[collector]
	if known {
		return period, nil
	}
	period, err := s.storeReader.FindLockPeriod(ctx, collector)
	s.missingRanges.lockPeriods[collector] = period
	return period, err
}
