package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"go.opentelemetry.io/collector/pdata/plog"

	"github.com/agentaudit/agentaudit/internal/analysis/query"
	"github.com/agentaudit/agentaudit/internal/pipeline/condition"
	"github.com/agentaudit/agentaudit/internal/record"
)

// A whereFilter applies --where, and tracks the records on which it is undecided.
type whereFilter struct {
	search *condition.Search

	mu sync.Mutex
	// undecided has the paths whose digests prevented evaluation of the condition.
	undecided map[string]bool
}

// applyWhere parses text and adds it to q.
func applyWhere(ctx context.Context, text string, q *query.Query) error {
	search, err := condition.ParseSearch(text)
	if err != nil {
		return err
	}
	f := &whereFilter{search: search, undecided: map[string]bool{}}
	q.Where = func(stored *query.Record) (bool, error) { return f.matchRecord(ctx, stored) }
	q.ExplainUndecided = f.explainUndecided
	return nil
}

func (f *whereFilter) matchRecord(ctx context.Context, stored *query.Record) (bool, error) {
	r, err := record.Decode(plog.NewLogRecordSlice(), stored.Line)
	if err != nil {
		return false, err
	}
	evaluation, err := f.search.Evaluate(ctx, r)
	if err != nil {
		return false, fmt.Errorf("--where cannot be evaluated on this %s record: %w; test first that the field is there, or narrow with --event", stored.Event, err)
	}
	if evaluation.DigestPath != "" {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.undecided[evaluation.DigestPath] = true
	}
	return evaluation.Holds, nil
}

func (f *whereFilter) explainUndecided() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.undecided) > 0 {
		return "--where cannot be decided on the records that store " + strings.Join(slices.Sorted(maps.Keys(f.undecided)), " or ") +
			" as a digest, and they are not listed; find a redacted value with --value"
	}
	if names := f.search.UnseenAttributes(); len(names) > 0 {
		return fmt.Sprintf("--where names the attribute %q, which is not in docs/events.md or in any record that was searched; check its spelling", names[0])
	}
	return ""
}
