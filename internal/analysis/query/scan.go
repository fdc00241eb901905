// Package query searches a store. It skips segments by their signed indexes, verifies those that it
// reads, and yields the matching records of all chains in time order, deduplicated. Its memory does
// not grow with the number of records.
package query

import (
	"cmp"
	"context"
	"errors"
	"math"
	"runtime"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/agentaudit/agentaudit/internal/auditlog/chain"
	"github.com/agentaudit/agentaudit/internal/auditlog/reader"
)

// A Reader runs queries on one store. It is safe for concurrent use.
type Reader struct {
	storeReader *reader.Reader
	// cacheDirectory contains the header caches. It is "" if caching is disabled.
	cacheDirectory string
	buffers        sync.Pool
	// mergeMemoryLimit bounds the bytes of records buffered for sorting, and fingerprintLimit the number
	// of deduplication keys in memory.
	mergeMemoryLimit, fingerprintLimit int
	expectations                       Expectations
	// uploadTimeout is how long after a segment was stored an earlier one may still be in flight.
	uploadTimeout time.Duration
}

// readAheadBytes bounds the bytes of records that are being read ahead of the caller.
const readAheadBytes = 24 << 20

// NewReader returns a Reader that queries the store of ev.
func NewReader(ev *reader.Reader) *Reader {
	return &Reader{storeReader: ev, mergeMemoryLimit: 24 << 20, fingerprintLimit: 200_000, uploadTimeout: 5 * time.Second}
}

// Evidence returns the store that the reader queries.
func (rd *Reader) Evidence() *reader.Reader { return rd.storeReader }

// A Result has the statistics and integrity problems of a scan.
type Result struct {
	// Segments counts the segments whose headers were verified, and Read those whose bodies were read.
	Segments int `json:"segments"`
	Read     int `json:"segments_read"`
	// Records counts the yielded records, and Deduplicated the omitted duplicates.
	Records      int64 `json:"records"`
	Deduplicated int64 `json:"folded"`
	// Sessionless counts the records that matched in ListLatestSessions but have no session id.
	Sessionless int64 `json:"-"`
	// Sessions are the full ids of the Query.Sessions that are in the store.
	Sessions []string `json:"-"`
	// Incomplete says why the search may have missed records, or is "".
	Incomplete string `json:"-"`
	// Problems describes the first maxProblems of InvalidCount integrity problems. No record of an invalid
	// segment was yielded.
	Problems     []string `json:"problems"`
	InvalidCount int      `json:"bad"`
	// HasMissingRecords is set if a problem reports records that are not in the store.
	HasMissingRecords bool `json:"-"`
}

const maxProblems = 20

// Merge returns later with the problems of the earlier scan r added.
func (r Result) Merge(later Result) Result {
	for _, problem := range r.Problems {
		if !slices.Contains(later.Problems, problem) {
			later.Problems = append(later.Problems, problem)
		}
	}
	later.HasMissingRecords = later.HasMissingRecords || r.HasMissingRecords
	later.Incomplete = cmp.Or(r.Incomplete, later.Incomplete)
	later.InvalidCount = max(r.InvalidCount, later.InvalidCount, len(later.Problems))
	return later
}

// ErrStop ends a scan early without an error.
var ErrStop = errors.New("stop")

// A scan is one query's state, which persists across a follower's rounds.
type scan struct {
	*Reader
	query Query
	// filters has the compiled query, followed by its chain of Also queries.
	filters []filter
	cursors map[chain.ID]*cursor
	seen    fingerprintSet
	reports reportQueue
	// following is set for Follow, and isRepeatRound after its first round.
	following, isRepeatRound bool
	opaque                   opaqueRecords
	missingRanges            missingRangeState

	mu            sync.Mutex
	result        Result
	unknownKeyErr error
}

func (rd *Reader) newScan(q Query) *scan {
	q.Sessions = slices.Clone(q.Sessions)
	return &scan{Reader: rd, query: q, cursors: map[chain.ID]*cursor{}}
}

// Scan calls yield with each matching record. An invalid segment is skipped without an error, so the
// caller must check Result.InvalidCount.
func (rd *Reader) Scan(ctx context.Context, q Query, yield func(*Record) error) (Result, error) {
	return rd.Follow(ctx, q, yield, nil)
}

// Follow repeats Scan over new segments each time that wait returns nil. Records are ordered within a
// round.
func (rd *Reader) Follow(ctx context.Context, q Query, yield func(*Record) error, wait func(Result) error) (Result, error) {
	s := rd.newScan(q)
	s.following = wait != nil
	s.seen = fingerprintSet{spillFile: new(spillFile), limit: rd.fingerprintLimit}
	defer s.seen.spillFile.close()
	var err error
	for ; err == nil; s.isRepeatRound = true {
		if err = cmp.Or(s.runRound(ctx, yield), s.unknownKeyErr); err != nil || wait == nil {
			break
		}
		err = wait(s.result)
	}
	if errors.Is(err, ErrStop) {
		err = s.unknownKeyErr
	}
	s.result.Incomplete = s.explainIncomplete()
	return s.result, err
}

func (s *scan) compileFilters() error {
	s.filters = nil
	for q := &s.query; q != nil; q = q.Also {
		f, err := q.compile()
		if err != nil {
			return err
		}
		s.filters = append(s.filters, f)
	}
	return nil
}

func (s *scan) runRound(ctx context.Context, yield func(*Record) error) error {
	if err := s.compileFilters(); err != nil {
		return err
	}
	tasks, err := s.planTasks(ctx)
	if err != nil {
		return err
	}
	// planTasks has resolved the session prefixes.
	if err := s.compileFilters(); err != nil {
		return err
	}
	type pendingRead struct {
		*segmentTask
		hits chan []hit
	}
	// Small segments are read concurrently, since latency dominates on S3.
	budget := int64(readAheadBytes * max(1, runtime.GOMAXPROCS(0)/4))
	budget = min(budget, 2*readAheadBytes)
	weight := func(t *segmentTask) int64 { return min(max(int64(t.bodySize), budget/maxConcurrentRequests), budget) }
	sizeBudget, pendingReads := semaphore.NewWeighted(budget), make(chan pendingRead, maxConcurrentRequests)

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		defer close(pendingReads)
		for i, t := range tasks {
			tasks[i] = nil
			if err := sizeBudget.Acquire(ctx, weight(t)); err != nil {
				return err
			}
			r := pendingRead{t, make(chan []hit, 1)}
			pendingReads <- r
			group.Go(func() error {
				hits, err := s.searchSegment(ctx, t)
				if err = s.reportIfInvalid(err); err == nil {
					r.hits <- hits
				}
				return err
			})
		}
		return nil
	})
	group.Go(func() error {
		m := merger{spillFile: new(spillFile), limit: s.mergeMemoryLimit}
		defer m.spillFile.close()
		emit := func(h hit) error { return s.emitHit(h, yield) }
		for r := range pendingReads {
			if err := m.emitBefore(r.minTimestamp, emit); err != nil {
				return err
			}
			select {
			case hits := <-r.hits:
				s.result.Read++
				if err := m.add(hits); err != nil {
					return err
				}
				sizeBudget.Release(weight(r.segmentTask))
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		if err := cmp.Or(ctx.Err(), m.emitBefore(math.MaxInt64, emit)); err != nil {
			return err
		}
		return s.flushReports(yield)
	})
	return group.Wait()
}

func (s *scan) emitHit(h hit, yield func(*Record) error) error {
	if isNew, err := s.seen.add(h.fingerprint); err != nil {
		return err
	} else if !isNew {
		s.result.Deduplicated++
		return nil
	}
	s.query.Owners.attribute(h.Record)
	return s.enqueue(h, yield)
}

// reportIfInvalid records an invalid segment as a problem, and returns any other error.
func (s *scan) reportIfInvalid(err error) error {
	if !reader.IsInvalidSegment(err) {
		return err
	}
	s.addProblem(err.Error())
	return nil
}

func (s *scan) addProblem(text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if slices.Contains(s.result.Problems, text) {
		return
	}
	if s.result.InvalidCount++; s.result.InvalidCount <= maxProblems {
		s.result.Problems = append(s.result.Problems, text)
	}
}

// GetRecord returns the record of a chain that has this seq and happened at this time.
func (rd *Reader) GetRecord(ctx context.Context, chainID string, seq uint64, offset time.Time) (found *Record, _ Result, _ error) {
	result, err := rd.Scan(ctx, Query{Since: offset, Until: offset, IncludeDuplicates: true}, func(r *Record) error {
		if r.Chain != chainID || r.Seq != seq {
			return nil
		}
		found = r
		return ErrStop
	})
	return found, result, err
}
