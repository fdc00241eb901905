// Package verify checks a store: each segment independently and in parallel, then the links within
// each chain, then the links between chains and to earlier checkpoints. Its memory use is a few
// segments, plus a few hundred bytes per chain.
package verify

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"runtime"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/agentaudit/agentaudit/internal/auditlog/chain"
	"github.com/agentaudit/agentaudit/internal/auditlog/downtime"
	"github.com/agentaudit/agentaudit/internal/auditlog/reader"
	"github.com/agentaudit/agentaudit/internal/platform/parallel"
	"github.com/agentaudit/agentaudit/internal/storage"
)

// Limits on the objects and stored bytes in flight. Concurrent reads hide a bucket's latency.
const (
	concurrency      = 32
	maxBytesInFlight = 8 << 20
)

// Options are all optional.
type Options struct {
	// Checkpoints are signed checkpoints that the store must still contain.
	Checkpoints []string
	// Records from before ExpiredBefore, or older than Retention, may be absent.
	ExpiredBefore time.Time
	Retention     storage.Period
	// MaxDelay fails a segment that the store received later than this after its when.
	MaxDelay time.Duration
	// Accept lists the ids of findings that do not fail the check.
	Accept []string
	// Progress is called with the size of each object once it is checked.
	Progress func(bytes int64)
	// Now overrides the current time.
	Now time.Time
}

type verifier struct {
	reader  *reader.Reader
	options Options
	report  *Report

	budget *semaphore.Weighted
	// buffers holds one decompression buffer per CPU.
	buffers chan []byte
	// cached holds the checkpoints of the previous run.
	cached []string
	// pinned is not changed while segments are being checked.
	pinned        map[chain.ID][]*pinnedCheckpoint
	chains        map[chain.ID]*chainState
	missingRanges []missingRange
	// retention is the compliance lock period of each collector's oldest segment.
	retention map[string]time.Duration
	downtime  downtime.Detector
}

// CheckStore verifies every object in a store, and caches each chain's last checkpoint for the next
// run. An error means that the check could not complete.
func CheckStore(ctx context.Context, r *reader.Reader, options Options) (*Report, error) {
	if options.Now.IsZero() {
		options.Now = time.Now()
	}
	v := &verifier{
		reader: r, options: options, budget: semaphore.NewWeighted(maxBytesInFlight), buffers: make(chan []byte, runtime.GOMAXPROCS(0)),
		report: &Report{Store: r.Store.String(), KeyFile: r.KeyFile(), Protection: Protection{Mode: storage.Unlocked, Modes: map[storage.Mode]int64{}}},
		pinned: map[chain.ID][]*pinnedCheckpoint{}, chains: map[chain.ID]*chainState{}, retention: map[string]time.Duration{},
	}
	v.report.capabilities = r.Store.Capabilities()
	for range cap(v.buffers) {
		v.buffers <- nil
	}
	if err := v.loadPinned(); err != nil {
		return nil, err
	}
	for s, err := range parallel.Map(ctx, v.listObjects(ctx), concurrency, v.inspect) {
		if err == nil {
			err = v.addObject(ctx, s, true)
		}
		if err != nil {
			return nil, err
		}
		if options.Progress != nil {
			options.Progress(s.Size)
		}
	}
	if len(v.chains) == 0 && len(v.pinned) == 0 {
		return nil, fmt.Errorf("%s holds no segments: --store names the directory that has one subdirectory for each collector, and a collector stores its first segment a few seconds after it starts", r.Store)
	}
	if err := v.checkPredecessors(ctx); err != nil {
		return nil, err
	}
	v.checkPinned()
	v.classifyMissingRanges()
	v.summarize()
	if err := errors.Join(r.CacheError(), v.savePinned()); err != nil {
		v.addNote(newFinding(NotCached, v.report.Store, "the next run cannot compare with this one: %v", err))
	}
	v.report.OK = v.report.Failures == 0
	return v.report, nil
}

// listObjects lists the store. A missing store with pinned checkpoints is treated as empty.
func (v *verifier) listObjects(ctx context.Context) iter.Seq2[storage.Object, error] {
	if _, err := v.reader.Store.ListDirectories(ctx, ""); errors.Is(err, fs.ErrNotExist) && len(v.pinned) > 0 {
		return func(func(storage.Object, error) bool) {}
	}
	return v.reader.Store.List(ctx, "", "")
}

func (v *verifier) summarize() {
	r := v.report
	r.Keys, r.Downtime = v.reader.Keys(), v.downtime.Periods(v.options.Now)
	present := map[string]bool{}
	for _, c := range v.sortChains() {
		if present[c.Collector] = true; c.Records == 0 {
			continue
		}
		r.Chains = append(r.Chains, c.Chain)
		if r.From.IsZero() || c.From.Before(r.From) {
			r.From = c.From
		}
		if r.Records += c.Records; c.Until.After(r.Until) {
			r.Until = c.Until
		}
		if c.delay.Seconds > r.Delay.Seconds {
			r.Delay = c.delay
		}
		v.checkDelay(c)
	}
	for _, collector := range v.reader.ExpectedCollectors() {
		if !present[collector] {
			v.addNote(newFinding(Unseen, collector, "its key is trusted, but the store has nothing from it"))
		}
	}
}

func (v *verifier) checkDelay(c *chainState) {
	delay := c.delay.toDuration()
	late := newFinding(Late, c.delay.Segment, "the store received it %s after its first record's time: an outage, or backdating", formatDuration(delay))
	switch {
	case v.options.MaxDelay > 0 && delay > v.options.MaxDelay:
		v.addFailure(late)
	case delay > reader.MaxUploadDelay && v.report.capabilities.ServerTime:
		v.addNote(late)
	}
	if c.maxClockLead > reader.MaxUploadDelay {
		v.addNote(newFinding(Early, c.String(), "it has records dated %s after the store received them: a clock is wrong", formatDuration(c.maxClockLead)))
	}
}
