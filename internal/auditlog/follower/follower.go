// Package follower polls a store and delivers each verified segment at least once, using a cursor on
// disk.
package follower

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/sync/errgroup"

	"github.com/agentaudit/agentaudit/internal/auditlog/chain"
	"github.com/agentaudit/agentaudit/internal/auditlog/reader"
	"github.com/agentaudit/agentaudit/internal/auditlog/segment"
	"github.com/agentaudit/agentaudit/internal/platform/atomicfile"
	"github.com/agentaudit/agentaudit/internal/schema"
)

const (
	// reorderTimeout is how long a segment may arrive after its successors.
	reorderTimeout = 10 * time.Minute
	// abandonedChainTTL is how long an idle chain without a stop record is polled once it has a successor.
	abandonedChainTTL = 7 * 24 * time.Hour
	// saveInterval bounds the duplicate deliveries after a crash.
	saveInterval = time.Second
	// maxConcurrency is the number of collectors that are polled concurrently.
	maxConcurrency = 8
)

// A Sink receives a Follower's output from several goroutines. A nil error means delivered.
type Sink interface {
	// WriteRecords receives the lines of a verified segment. It must not retain them.
	WriteRecords(ctx context.Context, id chain.ID, lines []byte) error
	// ReportProblem is called once for each invalid, conflicting or missing object.
	ReportProblem(ctx context.Context, id chain.ID, key, text string) error
}

// A Follower is not safe for concurrent use.
type Follower struct {
	reader  *reader.Reader
	sink    Sink
	dir     string
	lock    *flock.Flock
	cursors map[chain.ID]*cursor
}

// Open locks the cursor directory dir and returns a follower that uses it.
func Open(reader *reader.Reader, sink Sink, dir string) (*Follower, error) {
	if err := atomicfile.MkdirAll(dir); err != nil {
		return nil, fmt.Errorf("cannot create the cursor directory: %w", err)
	}
	// No collector's name starts with a dot.
	lock := flock.New(filepath.Join(dir, ".lock"))
	switch locked, err := lock.TryLock(); {
	case err != nil:
		return nil, fmt.Errorf("cannot lock the cursor: %w", err)
	case !locked:
		return nil, fmt.Errorf("another receiver is using the cursor in %s: stop it, or give this one a cursor of its own", dir)
	}
	return &Follower{reader: reader, sink: sink, dir: dir, lock: lock}, nil
}

// Close unlocks the cursor directory.
func (f *Follower) Close() error { return f.lock.Close() }

// Poll delivers the new segments of active chains. With fullScan it polls every unfinished chain, and
// rechecks gaps and invalid segments.
func (f *Follower) Poll(ctx context.Context, fullScan bool) error {
	ids, err := f.reader.ListChains(ctx)
	if err != nil {
		return err
	}
	// Rebuild the map to drop the cursors of expired chains.
	cursors := make(map[chain.ID]*cursor, len(ids))
	for _, id := range ids {
		if cursors[id] = f.cursors[id]; cursors[id] == nil {
			if cursors[id], err = loadCursor(filepath.Join(f.dir, id.Collector, id.Chain+".json")); err != nil {
				return err
			}
		}
	}
	f.cursors = cursors

	var group errgroup.Group
	group.SetLimit(maxConcurrency)
	for len(ids) > 0 {
		n := slices.IndexFunc(ids, func(id chain.ID) bool { return id.Collector != ids[0].Collector })
		if n < 0 {
			n = len(ids)
		}
		collectorIDs := ids[:n]
		ids = ids[n:]
		group.Go(func() error { return f.pollCollector(ctx, collectorIDs, fullScan) })
	}
	return group.Wait()
}

// pollCollector continues after an error, so that one chain cannot block the others.
func (f *Follower) pollCollector(ctx context.Context, ids []chain.ID, fullScan bool) (firstErr error) {
	for i, id := range ids {
		c := f.cursors[id]
		idle, superseded := time.Since(c.AdvancedAt), i < len(ids)-1
		finished := c.isContiguous() && (c.Stopped || superseded && idle > abandonedChainTTL && len(c.Reported) == 0)
		dormant := superseded && idle > reorderTimeout && c.lastKey != ""
		var err error
		if !finished && (fullScan || !dormant) {
			err = f.pollChain(ctx, id, c, fullScan)
		}
		if err = errors.Join(err, c.save()); firstErr == nil {
			firstErr = err
		}
	}
	return firstErr
}

func (f *Follower) pollChain(ctx context.Context, id chain.ID, c *cursor, fullScan bool) error {
	if fullScan || c.lastKey == "" {
		if c.lastKey = ""; c.isContiguous() {
			c.lastKey = segment.Name{ID: id, First: c.Ranges[0].To - 1}.String()
		}
	}
	for ref, err := range f.reader.ListSegments(ctx, id, c.lastKey) {
		if err == nil {
			err = f.deliverSegment(ctx, c, ref)
		}
		if err == nil && time.Since(c.savedAt) > saveInterval {
			err = c.save()
		}
		if err != nil {
			return err
		}
		c.lastKey = ref.Key
	}
	return nil
}

// deliverSegment delivers a segment that the cursor does not contain, or reports its problem.
func (f *Follower) deliverSegment(ctx context.Context, c *cursor, ref reader.Ref) error {
	first, conflict := ref.Name.First, ref.Name.Conflict != ""
	reportOnce := func(problemKey, text string) error {
		if c.Reported[problemKey] {
			return nil
		}
		err := f.sink.ReportProblem(ctx, ref.Name.ID, ref.Key, text)
		if err == nil {
			c.markReported(problemKey)
		}
		return err
	}
	if conflict && c.Reported["conflict "+ref.Key] {
		return nil
	}
	if conflict || !c.contains(first) {
		h, lines, err := f.readSegment(ctx, c, ref)
		if invalid, ok := errors.AsType[*reader.InvalidSegmentError](err); ok {
			problemKey := ref.Key
			if untrusted, ok := errors.AsType[*reader.UntrustedKeyError](err); ok {
				problemKey = untrusted.Key.String() // Each segment of the chain would repeat it.
			}
			return reportOnce(problemKey, "its records are withheld: "+invalid.Err.Error())
		}
		if err == nil {
			err = f.sink.WriteRecords(ctx, h.ID, lines)
		}
		if err != nil {
			return err
		}
		if conflict {
			return reportOnce("conflict "+ref.Key, "its place was taken by other bytes: the collector's state was cloned or restored, or someone else wrote there first")
		}
		c.add(getSeqRange(h))
		c.Stopped = c.Stopped || h.Index.Events[schema.Stop] > 0
	}
	// A gap after an invalid segment was already reported.
	if first > 0 && !c.contains(first-1) && !c.Reported[c.lastKey] && time.Since(ref.Stored) > reorderTimeout {
		return reportOnce("before "+ref.Key, fmt.Sprintf("records before seq %d are missing from the store", first))
	}
	return nil
}

// readSegment returns a segment that has passed every check.
func (f *Follower) readSegment(ctx context.Context, c *cursor, ref reader.Ref) (*segment.Header, []byte, error) {
	h, lines, err := f.reader.Read(ctx, ref, nil)
	if err != nil {
		return nil, nil, err
	}
	if err = h.Check(lines, nil); err == nil && ref.Name.Conflict == "" && !c.linksTo(getSeqRange(h)) {
		err = errors.New("it does not link to the segment beside it, though a trusted key signed both")
	}
	if err != nil {
		return nil, nil, &reader.InvalidSegmentError{Key: ref.Key, Err: err}
	}
	return h, lines, nil
}
