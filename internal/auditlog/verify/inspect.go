package verify

import (
	"context"
	"errors"
	"slices"

	"github.com/agentaudit/agentaudit/internal/auditlog/chain"
	"github.com/agentaudit/agentaudit/internal/auditlog/downtime"
	"github.com/agentaudit/agentaudit/internal/auditlog/reader"
	"github.com/agentaudit/agentaudit/internal/auditlog/segment"
	"github.com/agentaudit/agentaudit/internal/storage"
)

// An inspection is the result of the checks that need only one object.
type inspection struct {
	reader.Ref
	// stray means that the key is not a segment's.
	stray bool
	// For a segment, exactly one of header and verifyErr is set.
	header    *segment.Header
	verifyErr error

	lock       storage.Lock
	shadowed   bool
	activities []downtime.Activity
	losses     []Finding
	// matches holds, for each pinned checkpoint within the segment, whether its root matches.
	matches map[*pinnedCheckpoint]bool
}

// inspect is safe for concurrent use.
func (v *verifier) inspect(ctx context.Context, o storage.Object) (*inspection, error) {
	name, err := segment.ParseName(o.Key)
	s := &inspection{Ref: reader.Ref{Object: o, Name: name}, stray: err != nil}
	if s.stray {
		return s, nil
	}
	weight := min(o.Size, maxBytesInFlight)
	if err := v.budget.Acquire(ctx, weight); err != nil {
		return nil, err
	}
	defer v.budget.Release(weight)
	if s.shadowed, err = v.reader.IsShadowed(ctx, o); err != nil {
		return nil, err
	}

	object, lock, err := v.reader.Store.ReadWithLock(ctx, o, segment.MaxObject+1)
	if err != nil {
		return nil, err
	}
	s.lock = lock

	buf := <-v.buffers
	defer func() { v.buffers <- buf }()
	h, lines, err := v.reader.Open(ctx, s.Ref, object, buf)
	if invalid, ok := errors.AsType[*reader.InvalidSegmentError](err); ok {
		s.verifyErr = invalid.Err
		return s, nil
	} else if err != nil {
		return nil, err
	}
	buf = lines
	s.verifyErr = s.check(h, lines, v.pinned[h.ID])
	return s, nil
}

func (s *inspection) check(h *segment.Header, lines []byte, pinned []*pinnedCheckpoint) error {
	isInside := func(p *pinnedCheckpoint) bool { return h.Start.Size < p.Size && p.Size < h.Checkpoint.Size }
	s.matches = map[*pinnedCheckpoint]bool{}
	for _, p := range pinned {
		switch p.Size {
		case h.Checkpoint.Size:
			s.matches[p] = p.Root == h.Checkpoint.Root
		case h.Start.Size:
			s.matches[p] = p.Root == h.Start.Root()
		}
	}
	var sampler downtime.Sampler
	if err := h.Check(lines, sampler.Add); err != nil {
		return err
	}
	// A rewritten chain may have different segment boundaries than the pinned checkpoints.
	if slices.ContainsFunc(pinned, isInside) {
		tree, err := h.BuildTree(lines)
		if err != nil {
			return err
		}
		for _, p := range pinned {
			if isInside(p) {
				root, err := tree.RootAt(p.Size)
				s.matches[p] = err == nil && root == p.Root
			}
		}
	}
	s.header, s.activities = h, sampler.Samples()
	s.losses = findJournalLosses(s.Key, h, lines)
	return nil
}

// parsePredecessor returns the checkpoint that a chain's first segment references, if any.
func (s *inspection) parsePredecessor() *chain.Checkpoint {
	if cited, err := chain.ParseCheckpoint(s.activities[0].Lifecycle.Predecessor); err == nil {
		return &cited
	}
	return nil
}
