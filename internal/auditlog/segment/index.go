package segment

import (
	"bytes"
	"encoding/json/jsontext"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/agentaudit/agentaudit/internal/auditlog/chain"
)

// maxIndexListBytes bounds the bytes of names in each of an index's lists.
const maxIndexListBytes = 64 << 10

// An Index lets a search skip a segment.
type Index struct {
	When TimeRange `json:"when"`
	// Occurred covers the records that have that member, and is zero if none has.
	Occurred TimeRange `json:"occurred,omitzero"`
	// Sessions holds every where.session_id, sorted. It is nil, which is not the
	// same as empty, when there were too many to list.
	Sessions []string `json:"sessions,omitzero"`
	// Events counts the records of each event. It too is nil if there were too many.
	Events map[string]int64 `json:"events,omitzero"`
}

// A TimeRange holds the earliest and the latest of some times.
type TimeRange struct {
	Min time.Time `json:"min"`
	Max time.Time `json:"max"`
}

// Overlaps reports whether the range intersects [since, until].
// A zero bound is open.
func (s TimeRange) Overlaps(since, until time.Time) bool {
	return !s.Max.IsZero() && !s.Max.Before(since) && (until.IsZero() || !s.Min.After(until))
}

// MayContainSession reports whether the segment can have a record of the session.
func (x Index) MayContainSession(id string) bool {
	_, found := slices.BinarySearch(x.Sessions, id)
	return found || x.Sessions == nil
}

// MayContainEvent reports whether the segment can have a record of the event.
func (x Index) MayContainEvent(name string) bool { return x.Events == nil || x.Events[name] > 0 }

// matches reports whether x is consistent with actual, the index computed from the records.
func (x Index) matches(actual Index) bool {
	equalRanges := func(a, b TimeRange) bool { return a.Min.Equal(b.Min) && a.Max.Equal(b.Max) }
	return equalRanges(x.When, actual.When) && equalRanges(x.Occurred, actual.Occurred) &&
		(x.Sessions == nil || slices.Equal(x.Sessions, actual.Sessions)) &&
		(x.Events == nil || maps.Equal(x.Events, actual.Events))
}

// An indexer builds an index from lines, which must outlive it.
type indexer struct {
	when, occurred   rawTimeRange
	sessions, events nameCounter
}

func (x *indexer) add(l chain.Line) {
	x.when.add(l.When)
	x.occurred.add(l.Occurred)
	x.sessions.add(l.Session)
	x.events.add(l.Event)
}

func (x *indexer) buildIndex() (Index, error) {
	when, err := x.when.parse()
	occurred, err2 := x.occurred.parse()
	if errors.Join(err, err2) != nil {
		return Index{}, errors.New("a record's time is malformed")
	}
	sessions := slices.AppendSeq([]string{}, maps.Keys(x.sessions.decodeCounts()))
	slices.Sort(sessions)
	return Index{when, occurred, sessions, x.events.decodeCounts()}, nil
}

type rawTimeRange struct{ min, max []byte }

func (s *rawTimeRange) add(t []byte) {
	if len(t) == 0 {
		return
	}
	if s.min == nil || bytes.Compare(t, s.min) < 0 {
		s.min = t
	}
	if bytes.Compare(t, s.max) > 0 {
		s.max = t
	}
}

func (s rawTimeRange) parse() (timeRange TimeRange, err error) {
	if s.min == nil {
		return timeRange, nil
	}
	err = errors.Join(timeRange.Min.UnmarshalText(s.min), timeRange.Max.UnmarshalText(s.max))
	return timeRange, err
}

// A nameCounter counts JSON-escaped names, and allocates only for a new one.
type nameCounter struct {
	seen map[string]*int64
	size int
}

func (t *nameCounter) add(name []byte) {
	if len(name) == 0 {
		return
	}
	n := t.seen[string(name)]
	if n == nil {
		if t.seen == nil {
			t.seen = map[string]*int64{}
		}
		n = new(int64)
		t.seen[string(name)] = n
		t.size += len(name) + len(`"",`)
	}
	*n++
}

func (t *nameCounter) decodeCounts() map[string]int64 {
	counts := make(map[string]int64, len(t.seen))
	for escaped, n := range t.seen {
		name, _ := jsontext.AppendUnquote(nil, []byte(`"`+escaped+`"`))
		counts[string(name)] += *n
	}
	return counts
}
