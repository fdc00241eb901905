package query

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/agentaudit/agentaudit/internal/auditlog/chain"
	"github.com/agentaudit/agentaudit/internal/auditlog/reader"
	"github.com/agentaudit/agentaudit/internal/auditlog/segment"
	"github.com/agentaudit/agentaudit/internal/schema"
	"github.com/agentaudit/agentaudit/internal/storage"
)

const (
	// maxConcurrentRequests limits the store requests in flight, which hide S3's latency.
	maxConcurrentRequests = 32
	// pageSize is the number of headers buffered per chain.
	pageSize = 128
	// maxClockSkew is the maximum lead of a source's clock over the collector's at which Query.Since still
	// finds its records in a closed chain.
	maxClockSkew = 48 * time.Hour
)

// A cursor is the read position in a chain.
type cursor struct {
	// contiguousKey is the key of the last segment of the chain's contiguous prefix.
	contiguousKey     string
	contiguousSummary *summary
	// visitedAfterGap has the segments visited after a gap. The summary is nil if the header is invalid.
	visitedAfterGap map[string]*summary
	closed          bool

	// gaps are those of the latest listing.
	gaps []missingRange
	// endSeq is the seq after the last valid segment, whose summary is lastSummary. invalidTail is set if
	// an invalid segment follows it.
	endSeq      int64
	lastSummary *summary
	invalidTail bool
	// firstSegment contains the start record, which references the predecessor checkpoint.
	firstSegment    *reader.Ref
	predecessor     *chain.Checkpoint
	predecessorRead bool
}

var stopEventSet, allEvents = newEventSet(schema.Stop), selectEvents(segment.Index{}.MayContainEvent)

// endsChain reports whether the segment is known to be its chain's last.
func (s *summary) endsChain() bool { return s.events&stopEventSet != 0 && s.events != allEvents }

func (rd *Reader) readSummary(ctx context.Context, ref reader.Ref) (*summary, error) {
	h, err := rd.storeReader.ReadHeader(ctx, ref)
	if err != nil {
		return nil, err
	}
	return newSummary(h), nil
}

func newCursor() *cursor { return &cursor{visitedAfterGap: map[string]*summary{}} }

// visitSegments calls visit with each segment that the scan has not seen, from several
// goroutines, and reports the segments that are missing.
func (s *scan) visitSegments(ctx context.Context, visit func(reader.Ref, *summary) error) error {
	for {
		if err := s.visitChains(ctx, visit); err != nil {
			return err
		}
		if pending, err := s.reportMissingRanges(ctx); err != nil || !pending || s.isRepeatRound {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(s.uploadTimeout / 25):
		}
	}
}

func (s *scan) visitChains(ctx context.Context, visit func(reader.Ref, *summary) error) error {
	chains, err := s.storeReader.ListChains(ctx)
	if err != nil {
		return err
	}
	if len(chains) == 0 && !s.following {
		// Reject a mistyped path, which would otherwise produce a misleading empty result.
		return fmt.Errorf("%s contains no records: expected COLLECTOR/CHAIN/*.jsonl.zst, which a collector writes a few seconds after it starts", s.storeReader.Store)
	}
	s.removeStaleCaches(chains)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxConcurrentRequests / 4)
	requestSlots := make(chan struct{}, maxConcurrentRequests)
	for _, id := range chains {
		c := s.cursors[id]
		if c == nil {
			c = newCursor()
			s.cursors[id] = c
		}
		if !c.closed {
			group.Go(func() error { return s.visitChain(ctx, id, c, requestSlots, visit) })
		}
	}
	return group.Wait()
}

func (s *scan) visitChain(ctx context.Context, id chain.ID, c *cursor, requestSlots chan struct{}, visit func(reader.Ref, *summary) error) error {
	if !s.isRepeatRound && c.lastSummary == nil && id.StartTime().Add(maxClockSkew).Before(s.query.Since) {
		if skipped, err := s.skipIfEndedBeforeSince(ctx, id, c); skipped || err != nil {
			return err
		}
	}
	m := newDisabledCache()
	if c.contiguousKey == "" {
		m = s.openHeaderCache(id)
	}
	defer m.close()
	c.gaps, c.invalidTail = nil, false
	if c.lastSummary, c.endSeq = c.contiguousSummary, 0; c.contiguousSummary != nil {
		c.endSeq = c.contiguousSummary.end
	}
	contiguous, listedCount := true, 0
	for refs, err := range paginate(s.storeReader.ListSegments(ctx, id, c.contiguousKey)) {
		if err != nil {
			return err
		}
		summaries, err := s.visitPage(ctx, refs, c, m, listedCount == 0, requestSlots, visit)
		if err != nil {
			return err
		}
		for i, ref := range refs {
			m.add(ref, summaries[i])
			if _, visited := c.visitedAfterGap[ref.Key]; !visited && summaries[i] != nil {
				if err := s.checkVersions(ctx, ref); err != nil {
					return err
				}
			}
			if ref.Name.Conflict == "" {
				contiguous = s.linkSegment(c, ref, summaries[i]) && contiguous
			}
			if contiguous && ref.Name.Conflict == "" {
				c.contiguousKey, c.contiguousSummary, c.closed = ref.Key, c.lastSummary, c.lastSummary.endsChain()
			} else {
				c.visitedAfterGap[ref.Key] = summaries[i]
			}
		}
		if listedCount += len(refs); listedCount >= minCachedSegments {
			m.save()
		}
	}
	return nil
}

// visitPage returns the summary of each segment, or nil if its header is invalid.
func (s *scan) visitPage(ctx context.Context, refs []reader.Ref, c *cursor, m *headerCache, first bool, requestSlots chan struct{}, visit func(reader.Ref, *summary) error) ([]*summary, error) {
	summaries := make([]*summary, len(refs))
	check := func(ctx context.Context, i int) (err error) {
		if known, visited := c.visitedAfterGap[refs[i].Key]; visited {
			summaries[i] = known
			return nil
		}
		if summaries[i] == nil {
			if summaries[i], err = s.readSummary(ctx, refs[i]); err != nil {
				return s.reportIfInvalid(err)
			}
		}
		return visit(refs[i], summaries[i])
	}
	group, ctx := errgroup.WithContext(ctx)
	for i, ref := range refs {
		// A chain has one signing key. Verifying its first header shows whether the key is still trusted.
		if known := m.lookup(ref); i > 0 || !first {
			summaries[i] = known
		}
		if summaries[i] == nil && (i > 0 || !first) {
			requestSlots <- struct{}{}
			group.Go(func() error {
				defer func() { <-requestSlots }()
				return check(ctx, i)
			})
		} else if err := check(ctx, i); err != nil {
			return nil, cmp.Or(group.Wait(), err)
		} else if summaries[i] == nil {
			m.close()
			*m = *newDisabledCache()
		}
	}
	return summaries, group.Wait()
}

// checkVersions reports a valid segment that conflicts with another, or was hidden or overwritten.
func (s *scan) checkVersions(ctx context.Context, ref reader.Ref) error {
	if ref.Name.Conflict != "" {
		s.addProblem(fmt.Sprintf("%s: the chain forks here; the records of both branches are shown", ref.Key))
		return nil
	}
	tampered, err := s.storeReader.IsShadowed(ctx, ref.Object)
	if err == nil && !tampered && ref.HasDeleteMarker {
		// A lifecycle rule puts a delete marker on an object whose lock has ended.
		var lock storage.Lock
		lock, err = s.storeReader.Store.GetLock(ctx, ref.Object)
		tampered = lock.Until.IsZero() || lock.Until.After(time.Now())
	}
	if err == nil && tampered {
		s.addProblem(fmt.Sprintf("%s: someone tried to hide or replace it; the original survived, and is what is shown", ref.Key))
	}
	return err
}

// linkSegment advances c over the next segment, and reports whether it continues the chain. current is
// nil if the segment's header is invalid.
func (s *scan) linkSegment(c *cursor, ref reader.Ref, current *summary) (linked bool) {
	if current == nil {
		c.invalidTail = true
		return false
	}
	switch first := ref.Name.First; {
	case first == 0:
		c.firstSegment, linked = &ref, true
	case c.invalidTail:
		// The invalid segment was reported, and its length is unknown.
	case first > c.endSeq:
		c.gaps = append(c.gaps, missingRange{id: ref.Name.ID, from: c.endSeq, to: first, latest: current.when.Min, proofStored: ref.Stored})
	case first == c.endSeq && c.lastSummary.last == current.prev:
		linked = true
	default:
		s.addProblem(fmt.Sprintf("%s: the segment does not link to the previous segment", ref.Key))
	}
	c.endSeq, c.lastSummary, c.invalidTail = current.end, current, false
	return linked
}

// skipIfEndedBeforeSince advances c to the chain's end if its last segment precedes Since by more than
// maxClockSkew, and reports whether it did.
func (s *scan) skipIfEndedBeforeSince(ctx context.Context, id chain.ID, c *cursor) (bool, error) {
	var last reader.Ref
	for ref, err := range s.storeReader.ListSegments(ctx, id, "") {
		if err != nil {
			return false, err
		}
		last = ref
	}
	if last.Key == "" {
		return false, nil
	}
	lastSummary, err := s.readSummary(ctx, last)
	if reader.IsInvalidSegment(err) {
		return false, nil
	}
	if err != nil || !lastSummary.when.Max.Add(maxClockSkew).Before(s.query.Since) {
		return false, err
	}
	c.contiguousKey, c.contiguousSummary, c.closed, c.lastSummary, c.endSeq = last.Key, lastSummary, lastSummary.endsChain(), lastSummary, lastSummary.end
	return true, nil
}

func paginate(refs iter.Seq2[reader.Ref, error]) iter.Seq2[[]reader.Ref, error] {
	return func(yield func([]reader.Ref, error) bool) {
		var buffered []reader.Ref
		for ref, err := range refs {
			if err != nil {
				yield(nil, err)
				return
			}
			if buffered = append(buffered, ref); len(buffered) == pageSize {
				if !yield(slices.Clone(buffered), nil) {
					return
				}
				buffered = buffered[:0]
			}
		}
		yield(buffered, nil)
	}
}
