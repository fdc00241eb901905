package query

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/agentaudit/agentaudit/internal/auditlog/reader"
	"github.com/agentaudit/agentaudit/internal/schema"
)

// A Recency orders sessions by their latest record.
type Recency struct {
	// timed is false for an imported record without a time of its own, which may be of any age.
	timed bool
	time  time.Time
}

// Compare returns a positive number if r is more recent than other.
func (r Recency) Compare(other Recency) int {
	switch {
	case r.timed == other.timed:
		return r.time.Compare(other.time)
	case r.timed:
		return 1
	}
	return -1
}

// getRecency caps an event's time at its recording time, so that a wrong source clock cannot keep a
// session ranked first.
func (q *Query) getRecency(r *Record) Recency {
	switch {
	case q.Recorded || r.Occurred.After(r.When):
		return Recency{true, r.When}
	case r.Occurred.IsZero():
		return Recency{!r.Imported(), r.When}
	}
	return Recency{true, r.Occurred}
}

// A ranking keeps the limit most recent session ids, in bounded memory.
type ranking struct {
	limit   int
	recency map[string]Recency
	// threshold is the recency of the last id that was kept by trim.
	threshold Recency
}

func (l *ranking) add(id string, recency Recency) {
	if id == "" || recency.Compare(l.recency[id]) <= 0 {
		return
	}
	if l.recency[strings.Clone(id)] = recency; len(l.recency) > 2*l.limit {
		l.trim()
	}
}

func (l *ranking) trim() {
	ids := slices.SortedFunc(maps.Keys(l.recency), func(a, b string) int {
		return cmp.Or(l.recency[b].Compare(l.recency[a]), strings.Compare(a, b))
	})
	if len(ids) >= l.limit {
		l.threshold = l.recency[ids[l.limit-1]]
		for _, id := range ids[l.limit:] {
			delete(l.recency, id)
		}
	}
}

// ListLatestSessions returns the limit session ids whose matching records are the most recent.
func (rd *Reader) ListLatestSessions(ctx context.Context, q Query, limit int) (_ map[string]Recency, result Result, err error) {
	l := ranking{limit: limit, recency: map[string]Recency{}}
	if len(q.predicates(q.Events))+len(q.Values) > 0 || q.Where != nil || !q.Since.IsZero() || !q.Until.IsZero() {
		q.IncludeDuplicates = true
		var sessionless int64
		result, err = rd.Scan(ctx, q, func(r *Record) error {
			if l.add(r.Session(), q.getRecency(r)); r.Session() == "" && r.Kind() != schema.Collector {
				sessionless++
			}
			return nil
		})
		result.Sessionless = sessionless
	} else {
		s := rd.newScan(q)
		err = s.rankAll(ctx, &l)
		result = s.result
	}
	l.trim()
	return l.recency, result, err
}

// rankAll reads segments newest first, until the rest were recorded too early to change
// the ranking. The index is not enough: it has no time for each session.
func (s *scan) rankAll(ctx context.Context, l *ranking) error {
	type candidate struct {
		*segmentTask
		// recorded is the time at which its last record was recorded.
		recorded time.Time
	}
	var mu sync.Mutex
	var candidates []candidate
	chains := chainSet{}
	err := s.visitSegments(ctx, func(ref reader.Ref, segmentSummary *summary) error {
		if segmentSummary.sessions == nil || len(segmentSummary.sessions) > 0 {
			mu.Lock()
			defer mu.Unlock()
			candidates = append(candidates, candidate{chains.newTask(ref), segmentSummary.when.Max})
		}
		return nil
	})
	if err != nil {
		return err
	}
	slices.SortFunc(candidates, func(a, b candidate) int { return b.recorded.Compare(a.recorded) })
	for batch := range slices.Chunk(candidates, rankBatchSize) {
		if l.trim(); l.threshold.Compare(Recency{true, batch[0].recorded}) > 0 {
			break
		}
		errs := make([]error, len(batch))
		var readers sync.WaitGroup
		for i, c := range batch {
			readers.Go(func() {
				errs[i] = s.reportIfInvalid(s.readSegment(ctx, c.getRef(), func(lines []byte) error {
					for line := range bytes.Lines(lines) {
						r := Parse("", string(line))
						id, recency := r.Session(), s.query.getRecency(r)
						mu.Lock()
						l.add(id, recency)
						mu.Unlock()
					}
					return nil
				}))
			})
		}
		if readers.Wait(); cmp.Or(errs...) != nil {
			return cmp.Or(errs...)
		}
	}
	return nil
}

// rankBatchSize is the number of segments that rankAll reads concurrently.
const rankBatchSize = 8

// RankOwners returns the recency of each session of owners that has a record matching q.
func (rd *Reader) RankOwners(ctx context.Context, q Query, owners Owners) (map[SessionKey]Recency, Result, error) {
	ranks := map[SessionKey]Recency{}
	q.Sessions, q.Owners, q.IncludeDuplicates = slices.Collect(maps.Keys(owners)), owners, true
	result, err := rd.Scan(ctx, q, func(r *Record) error {
		if key, recency := r.SessionKey(), q.getRecency(r); recency.Compare(ranks[key]) > 0 {
			ranks[key.Clone()] = recency
		}
		return nil
	})
	return ranks, result, err
}
