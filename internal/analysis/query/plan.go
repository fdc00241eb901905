package query

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/agentaudit/agentaudit/internal/auditlog/chain"
	"github.com/agentaudit/agentaudit/internal/auditlog/reader"
	"github.com/agentaudit/agentaudit/internal/auditlog/segment"
	"github.com/agentaudit/agentaudit/internal/storage"
)

// A segmentTask is a segment that may contain a match. It is small, since a full scan has one for each
// segment of the store.
type segmentTask struct {
	chain             *chain.ID
	first, size       int64
	version, conflict string
	// minTimestamp is a lower bound on its records' times, and bodySize their size in bytes.
	minTimestamp int64
	bodySize     int32
	// matchesAlso is set if it may contain a match for Query.Also.
	matchesAlso bool
}

func (t *segmentTask) getRef() reader.Ref {
	name := segment.Name{ID: *t.chain, First: t.first, Conflict: t.conflict}
	return reader.Ref{Object: storage.Object{Key: name.String(), Version: t.version, Size: t.size}, Name: name}
}

// A chainSet lets the tasks of a chain share one copy of its id.
type chainSet map[chain.ID]*chain.ID

func (c chainSet) newTask(ref reader.Ref) *segmentTask {
	if c[ref.Name.ID] == nil {
		c[ref.Name.ID] = new(ref.Name.ID)
	}
	return &segmentTask{chain: c[ref.Name.ID], first: ref.Name.First, size: ref.Size, version: ref.Version, conflict: ref.Name.Conflict}
}

// planTasks returns the segments that may match according to their signed indexes, earliest first.
func (s *scan) planTasks(ctx context.Context) (tasks []*segmentTask, err error) {
	var mu sync.Mutex
	found, chains := map[string]bool{}, chainSet{}
	// sessionsByTask has each task's session ids that match a prefix in Query.Sessions.
	sessionsByTask := map[*segmentTask][]string{}
	err = s.visitSegments(ctx, func(ref reader.Ref, segmentSummary *summary) error {
		sessions, err := s.findMatchingSessions(ctx, ref, segmentSummary)
		if err != nil {
			return s.reportIfInvalid(err)
		}
		also := slices.ContainsFunc(s.filters[1:], func(f filter) bool { return f.mayMatchSegment(segmentSummary) })
		selected := also || s.filters[0].mayMatchSegment(segmentSummary) && (len(s.query.Sessions) == 0 || len(sessions) > 0)
		mu.Lock()
		defer mu.Unlock()
		s.result.Segments++
		for _, id := range sessions {
			found[id] = true
		}
		if !selected {
			return nil
		}
		t := chains.newTask(ref)
		t.minTimestamp, t.bodySize, t.matchesAlso = toNanoseconds(s.query.getMinTime(segmentSummary)), int32(segmentSummary.size), also
		if tasks = append(tasks, t); sessions != nil {
			sessionsByTask[t] = sessions
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if len(s.query.Sessions) > 0 {
		if err := s.resolveSessionPrefixes(slices.Sorted(maps.Keys(found))); err != nil {
			return nil, err
		}
		ids := slices.Sorted(slices.Values(s.query.Sessions))
		tasks = slices.DeleteFunc(tasks, func(t *segmentTask) bool {
			return !t.matchesAlso && !slices.ContainsFunc(sessionsByTask[t], func(id string) bool { return containsSorted(ids, id) })
		})
	}
	slices.SortFunc(tasks, func(a, b *segmentTask) int {
		return cmp.Or(cmp.Compare(a.minTimestamp, b.minTimestamp), cmp.Compare(a.first, b.first))
	})
	return tasks, nil
}

// getMinTime returns a lower bound on the sort times of a segment's records.
func (q *Query) getMinTime(segmentSummary *summary) time.Time {
	if !q.Recorded && !segmentSummary.occurred.Max.IsZero() && segmentSummary.occurred.Min.Before(segmentSummary.when.Min) {
		return segmentSummary.occurred.Min
	}
	return segmentSummary.when.Min
}

// mayMatchSegment reports whether a segment may contain one of f's events within f's period.
func (f *filter) mayMatchSegment(segmentSummary *summary) bool {
	return (segmentSummary.when.Overlaps(f.Since, f.Until) || !f.Recorded && segmentSummary.occurred.Overlaps(f.Since, f.Until)) &&
		(f.events == 0 || f.events&segmentSummary.events != 0)
}

// listSessions returns a segment's session ids, sorted.
func (s *scan) listSessions(ctx context.Context, ref reader.Ref, segmentSummary *summary) ([]string, error) {
	if segmentSummary.sessions != nil {
		return segmentSummary.sessions, nil
	}
	// The index omits the session ids if there are too many.
	ids := map[string]bool{}
	err := s.readSegment(ctx, ref, func(lines []byte) error {
		for line := range bytes.Lines(lines) {
			ids[strings.Clone(Parse("", string(line)).Session())] = true
		}
		return nil
	})
	delete(ids, "")
	return slices.Sorted(maps.Keys(ids)), err
}

// findMatchingSessions returns the segment's session ids that match a prefix in Query.Sessions.
func (s *scan) findMatchingSessions(ctx context.Context, ref reader.Ref, segmentSummary *summary) (ids []string, err error) {
	if len(s.query.Sessions) == 0 {
		return nil, nil
	}
	all, err := s.listSessions(ctx, ref, segmentSummary)
	for _, prefix := range s.query.Sessions {
		ids = append(ids, findWithPrefix(all, prefix)...)
	}
	return ids, err
}

// resolveSessionPrefixes replaces each prefix in Query.Sessions with its unique match in the sorted
// ids.
func (s *scan) resolveSessionPrefixes(ids []string) error {
	for i, prefix := range s.query.Sessions {
		switch matches := findWithPrefix(ids, prefix); {
		case len(matches) == 0 || slices.Contains(s.result.Sessions, prefix):
		case matches[0] == prefix || len(matches) == 1:
			s.query.Sessions[i] = matches[0]
			s.result.Sessions = append(s.result.Sessions, matches[0])
		default:
			return fmt.Errorf("%d sessions start with %.64q, among them %.100q: use a longer prefix", len(matches), prefix, matches[:min(len(matches), 4)])
		}
	}
	return nil
}
