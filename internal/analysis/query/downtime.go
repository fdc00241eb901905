package query

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/agentaudit/agentaudit/internal/auditlog/chain"
	"github.com/agentaudit/agentaudit/internal/auditlog/downtime"
	"github.com/agentaudit/agentaudit/internal/auditlog/reader"
	"github.com/agentaudit/agentaudit/internal/schema"
)

// ListDowntime returns the periods in which collectors recorded nothing, as verify computes them. It
// reads only the segments whose indexes are insufficient.
func (rd *Reader) ListDowntime(ctx context.Context, since, now time.Time) ([]downtime.Period, Result, error) {
	s := rd.newScan(Query{Since: since})
	chains, err := rd.storeReader.ListChains(ctx)
	if err != nil {
		return nil, s.result, err
	}
	type part struct {
		first, end int64
		marks      []downtime.Activity
	}
	var detector downtime.Detector
	requestSlots := make(chan struct{}, maxConcurrentRequests)
	for i, id := range chains {
		// Skip a chain whose successor started before since.
		if i+1 < len(chains) && chains[i+1].Collector == id.Collector && chains[i+1].StartTime().Before(since) {
			continue
		}
		var mu sync.Mutex
		var parts []part
		s.isRepeatRound = true // This disables skipIfEndedBeforeSince.
		err := s.visitChain(ctx, id, newCursor(), requestSlots, func(ref reader.Ref, segmentSummary *summary) error {
			activity, err := s.activity(ctx, ref, segmentSummary)
			mu.Lock()
			defer mu.Unlock()
			if err == nil && ref.Name.Conflict == "" {
				parts = append(parts, part{ref.Name.First, segmentSummary.end, activity})
			}
			return s.reportIfInvalid(err)
		})
		if err != nil {
			return nil, s.result, err
		}
		slices.SortFunc(parts, func(a, b part) int { return cmp.Compare(a.first, b.first) })
		var next int64
		for _, p := range parts {
			if p.first != next {
				detector.Reset(id.Collector)
			}
			for _, m := range p.marks {
				detector.Observe(id, m)
			}
			next = p.end
		}
	}
	return detector.Periods(now), s.result, nil
}

var lifecycleEvents = newEventSet(schema.Start, schema.Stop, schema.Heartbeat)

func (s *scan) activity(ctx context.Context, ref reader.Ref, segmentSummary *summary) (activity []downtime.Activity, err error) {
	if segmentSummary.when.Max.Sub(segmentSummary.when.Min) < time.Minute && segmentSummary.events&lifecycleEvents == 0 {
		return []downtime.Activity{{When: segmentSummary.when.Min}, {When: segmentSummary.when.Max}}, nil
	}
	err = s.readSegment(ctx, ref, func(lines []byte) error {
		var sampler downtime.Sampler
		for line := range bytes.Lines(lines) {
			line = line[:len(line)-1]
			l, err := chain.ScanLine(line)
			if err != nil {
				return &reader.InvalidSegmentError{Key: ref.Key, Err: err}
			}
			sampler.Add(line, l)
		}
		activity = sampler.Samples()
		return nil
	})
	return activity, err
}
