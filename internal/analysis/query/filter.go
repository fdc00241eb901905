package query

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/agentaudit/agentaudit/internal/record/digest"
	"github.com/agentaudit/agentaudit/internal/record/jsonvalue"
	"github.com/agentaudit/agentaudit/internal/schema"
)

// A Query selects records. A record must match every field that is set, and matches a list if it
// matches any item.
type Query struct {
	// Since and Until are both inclusive.
	Since, Until time.Time
	// Recorded selects and orders by the collector's clock, not by when events happened.
	Recorded bool
	// Sessions are ids, or prefixes that only one id has.
	Sessions []string
	// In these patterns, * matches any text.
	Users, Actors, Tools, Events, Decisions, Correlations, Hosts, Sources []string
	// Values are matched as plaintext, and as digests under Keys.
	Values []string
	Keys   []digest.KeyFile
	// Where is evaluated after all other filters. It is called concurrently.
	Where func(*Record) (bool, error)
	// ExplainUndecided is called after a scan. It returns why Where may have missed records, or "".
	ExplainUndecided func() string
	// IncludeDuplicates disables the deduplication of redelivered inputs.
	IncludeDuplicates bool
	// Owners attributes the records of its session ids. It filters nothing.
	Owners Owners
	// Also selects additional records. Its Values are ignored.
	Also *Query
}

func (q *Query) getSortTime(r *Record) time.Time {
	if q.Recorded {
		return r.When
	}
	return r.Time()
}

// A filter is a compiled query.
type filter struct {
	*Query
	// events is zero if every event matches.
	events     eventSet
	predicates []predicate
}

func (q *Query) compile() (f filter, err error) {
	f.Query = q
	names, err := expandEventPatterns(q.Events)
	f.events, f.predicates = newEventSet(names...), q.predicates(names)
	return f, err
}

// mayMatchLine reports whether text passes the prefilter of every predicate.
func (f *filter) mayMatchLine(text []byte) bool {
	for i := range f.predicates {
		if !f.predicates[i].mayMatchLine(text) {
			return false
		}
	}
	return true
}

func (f *filter) matchRecord(r *Record) (bool, error) {
	if t := f.getSortTime(r); t.Before(f.Since) || !f.Until.IsZero() && t.After(f.Until) {
		return false, nil
	}
	for _, t := range f.predicates {
		if !t.matchRecord(r) {
			return false, nil
		}
	}
	if f.Where != nil {
		return f.Where(r)
	}
	return true, nil
}

// A predicate is one compiled field of a query. A line can match only if it contains one of the
// needles, which is far cheaper to check than parsing the line.
type predicate struct {
	needles [][]byte
	// prefilter replaces needles if no fixed substring identifies a match.
	prefilter   func(line []byte) bool
	matchRecord func(*Record) bool
}

func (t *predicate) mayMatchLine(text []byte) bool {
	if t.prefilter != nil {
		return t.prefilter(text)
	}
	for _, needle := range t.needles {
		if bytes.Contains(text, needle) {
			return true
		}
	}
	return false
}

// maxNeedles is the number of substring searches above which parsing the line is cheaper.
const maxNeedles = 8

func containsSorted(list []string, item string) bool {
	_, found := slices.BinarySearch(list, item)
	return found
}

// encodeStringContent returns text as it appears inside a stored string.
func encodeStringContent(text string) []byte {
	quoted := jsonvalue.AppendString(nil, text)
	return quoted[1 : len(quoted)-1]
}

// buildPredicates compiles every field of q except Since, Until, Values and Where.
func (q *Query) predicates(events []string) (predicates []predicate) {
	add := func(patterns []string, matchRecord func(r *Record, matches func(string) bool) bool) {
		if len(patterns) > 0 {
			matches, needles := compilePatterns(patterns)
			predicates = append(predicates, predicate{needles: needles, matchRecord: func(r *Record) bool { return matchRecord(r, matches) }})
		}
	}
	field := func(patterns []string, getField func(*Record) string) {
		add(patterns, func(r *Record, matches func(string) bool) bool { return matches(getField(r)) })
	}
	if len(q.Sessions) > 0 {
		ids := slices.Sorted(slices.Values(q.Sessions))
		t := predicate{matchRecord: func(r *Record) bool { return containsSorted(ids, r.Session()) }}
		for _, id := range ids {
			t.needles = append(t.needles, encodeStringContent(id))
		}
		if len(ids) > maxNeedles {
			t.needles = [][]byte{nil}
		}
		predicates = append(predicates, t)
	}
	field(q.Correlations, func(r *Record) string { return r.Correlation })
	if len(q.Users) > 0 {
		predicates = append(predicates, newUserPredicate(q.Users))
	}
	if len(q.Decisions) > 0 {
		predicates = append(predicates, newDecisionPredicate(q.Decisions))
	}
	field(q.Hosts, (*Record).Host)
	field(q.Sources, func(r *Record) string { return r.Source })
	add(q.Actors, func(r *Record, matches func(string) bool) bool {
		return slices.ContainsFunc(r.Who.Texts("actor_chain"), matches) || matches(r.Attributes.Text(assertedActorAttribute))
	})
	add(q.Tools, func(r *Record, matches func(string) bool) bool {
		return matchesTool(r.Tool(), matches)
	})
	field(events, func(r *Record) string { return r.Event })
	return predicates
}

// compilePatterns returns a matcher for patterns, which never matches "", and the longest literal part
// of each pattern.
func compilePatterns(patterns []string) (matches func(string) bool, needles [][]byte) {
	split := make([][]string, len(patterns))
	for i, pattern := range patterns {
		split[i] = strings.Split(pattern, "*")
		needles = append(needles, encodeStringContent(slices.MaxFunc(split[i], func(a, b string) int { return len(a) - len(b) })))
	}
	return func(text string) bool {
		return text != "" && slices.ContainsFunc(split, func(parts []string) bool { return matchGlob(parts, text) })
	}, needles
}

// matchGlob reports whether text consists of parts in order, separated by arbitrary text.
func matchGlob(parts []string, text string) bool {
	text, ok := strings.CutPrefix(text, parts[0])
	if len(parts) == 1 {
		return ok && text == ""
	}
	for _, part := range parts[1 : len(parts)-1] {
		if ok {
			_, text, ok = strings.Cut(text, part)
		}
	}
	return ok && strings.HasSuffix(text, parts[len(parts)-1])
}

// expandEventPatterns returns the event names that match patterns. A pattern may be a kind, or a name
// without its kind. It returns an error for a pattern that matches no event.
func expandEventPatterns(patterns []string) (names []string, err error) {
	for _, pattern := range patterns {
		matches, _ := compilePatterns([]string{pattern, pattern + ".*", "*." + pattern})
		known := len(names)
		for _, e := range schema.Events() {
			if matches(e.Name) {
				names = append(names, e.Name)
			}
		}
		if len(names) == known {
			return nil, fmt.Errorf("no event is named %.64q: use a name such as agent.before_tool_use, or one of the kinds agent, gateway, host, auth and collector", pattern)
		}
	}
	return names, nil
}
