package verify

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/agentaudit/agentaudit/internal/auditlog/chain"
	"github.com/agentaudit/agentaudit/internal/auditlog/reader"
	"github.com/agentaudit/agentaudit/internal/auditlog/segment"
	"github.com/agentaudit/agentaudit/internal/auditlog/signing"
	"github.com/agentaudit/agentaudit/internal/storage"
)

// A chainState accumulates the segments of one chain.
type chainState struct {
	Chain
	// nextSeq follows the last verified record, and lastKey is the last key processed.
	nextSeq int64
	lastKey string
	// tips are the states that the next segment may continue. Only a fork has more than one.
	tips []tip
	// invalidAtEnd means that the segment at nextSeq was reported, so its records are not also reported as
	// missing.
	invalidAtEnd bool
	// untrusted holds the keys reported, since every segment would repeat them.
	untrusted map[signing.PublicKey]bool

	// hasStart means that the start record was seen.
	hasStart     bool
	predecessor  *chain.Checkpoint
	delay        Delay
	maxClockLead time.Duration
}

type tip struct {
	chain.Checkpoint
	last chain.Hash
}

func (v *verifier) getChain(id chain.ID) *chainState {
	if v.chains[id] == nil {
		v.chains[id] = &chainState{Chain: Chain{ID: id}, untrusted: map[signing.PublicKey]bool{}}
	}
	return v.chains[id]
}

func (v *verifier) sortChains() []*chainState {
	return slices.SortedFunc(maps.Values(v.chains), func(a, b *chainState) int { return compareIDs(a.ID, b.ID) })
}

func compareIDs(a, b chain.ID) int {
	return cmp.Or(cmp.Compare(a.Collector, b.Collector), cmp.Compare(a.Chain, b.Chain))
}

// addObject adds the next object, in key order. With relistGaps, a gap before it is listed again: a
// listing concurrent with a writer can omit a key and include the next.
func (v *verifier) addObject(ctx context.Context, s *inspection, relistGaps bool) error {
	if s.stray {
		v.reportStrayObject(s.Key)
		return nil
	}
	c := v.getChain(s.Name.ID)
	if relistGaps && s.header != nil && s.Name.First > c.nextSeq {
		if err := v.addNewSegments(ctx, c, s.Key); err != nil {
			return err
		}
	}
	c.lastKey = s.Key
	v.checkVersions(s)
	if s.header == nil {
		v.reportInvalidSegment(c, s)
		return nil
	}
	v.checkLink(c, s)
	for _, loss := range s.losses {
		v.addFailure(loss)
	}
	v.addStatistics(c, s)
	return nil
}

// addNewSegments adds the segments of c that were stored after the listing, with keys less than
// before.
func (v *verifier) addNewSegments(ctx context.Context, c *chainState, before string) error {
	for ref, err := range v.reader.ListSegments(ctx, c.ID, c.lastKey) {
		if err != nil || before != "" && ref.Key >= before {
			return err
		}
		s, err := v.inspect(ctx, ref.Object)
		if err == nil {
			err = v.addObject(ctx, s, false)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (v *verifier) reportStrayObject(key string) {
	if strings.HasSuffix(key, ".zst") {
		v.addFailure(newFinding(Stray, key, "it is not a segment's name, but other tools may read it as one"))
	} else {
		v.addNote(newFinding(Stray, key, "it is not a segment, and was not checked"))
	}
}

func (v *verifier) checkVersions(s *inspection) {
	survived := ""
	if s.header != nil {
		survived = "; the evidence survived, and its original version was verified"
	}
	// A lifecycle rule adds a delete marker to an object whose lock has expired.
	if lockExpired := !s.lock.Until.IsZero() && s.lock.Until.Before(v.options.Now); s.HasDeleteMarker && !lockExpired {
		v.addFailure(newFinding(Hidden, s.Key, "a delete marker hides it from ordinary tools%s", survived))
	}
	if s.shadowed {
		v.addFailure(newFinding(Shadowed, s.Key, "%s written over it, and ordinary tools get other bytes%s", FormatCount(len(s.Newer), "newer version was", "newer versions were"), survived))
	}
}

func (v *verifier) reportInvalidSegment(c *chainState, s *inspection) {
	v.downtime.Reset(c.Collector)
	f := newFinding(Altered, s.Key, "%v", s.verifyErr).withSeq(s.Name.First)
	if record, ok := errors.AsType[*segment.RecordError](s.verifyErr); ok {
		f = f.withSeq(record.Seq)
	} else if errors.Is(s.verifyErr, segment.ErrVersion) {
		f = newFinding(Unsupported, s.Key, "%v", s.verifyErr).withSeq(s.Name.First)
	} else if untrustedErr, ok := errors.AsType[*reader.UntrustedKeyError](s.verifyErr); ok {
		if c.untrusted[untrustedErr.Key] {
			return
		}
		c.untrusted[untrustedErr.Key] = true
		f = newFinding(Untrusted, s.Key, "%v", untrustedErr).withSeq(s.Name.First)
	}
	// An accepted finding must not mask a later removal of the following segments.
	if v.addFailure(f) && s.Name.First == c.nextSeq {
		c.invalidAtEnd = true
	}
}

// checkLink checks that a verified segment continues the preceding ones.
func (v *verifier) checkLink(c *chainState, s *inspection) {
	h, first := s.header, s.Name.First
	isLinked := first == 0 || slices.Contains(c.tips, tip{h.Start.Checkpoint(h.ID), h.Start.Last})
	switch {
	case first > c.nextSeq && !c.invalidAtEnd:
		v.downtime.Reset(c.Collector)
		v.missingRanges = append(v.missingRanges, missingRange{id: c.ID, from: c.nextSeq, to: first, latest: h.Index.When.Min})
	case first == c.nextSeq && !isLinked:
		v.addFailure(newFinding(Rewritten, s.Key, "it does not continue the segment before it, though a trusted key signed both").withSeq(first))
	case first < c.nextSeq && !isLinked:
		v.addFailure(newFinding(Cloned, s.Key, "it overlaps the segment before it: the collector's state was cloned or restored").withSeq(first))
	}
	if s.Name.Conflict != "" {
		v.addFailure(newFinding(Cloned, s.Key, "its place was taken by other bytes, and both are kept: the collector's state was cloned or restored, or someone else wrote there first").withSeq(first))
	}
	c.tips = slices.DeleteFunc(c.tips, func(t tip) bool { return t.Size < first })
	c.tips = append(c.tips, tip{h.Checkpoint, h.Last})
	if first == 0 {
		c.hasStart, c.predecessor = true, s.parsePredecessor()
	}
	for p, matches := range s.matches {
		p.matched, p.mismatched = p.matched || matches, p.mismatched || !matches
	}
}

// addStatistics adds a verified segment to the report's totals.
func (v *verifier) addStatistics(c *chainState, s *inspection) {
	h := s.header
	v.report.Segments++
	v.report.Protection.add(s.lock, v.options.Now)
	delay := s.Stored.Sub(h.Index.When.Min)
	if delay.Seconds() > c.delay.Seconds {
		c.delay = Delay{delay.Seconds(), s.Key}
	}
	// A late segment may be a copy, which anyone can upload with a short lock.
	if _, known := v.retention[c.Collector]; !known && delay <= reader.MaxUploadDelay {
		if v.retention[c.Collector] = 0; s.lock.Mode == storage.Compliance {
			v.retention[c.Collector] = s.lock.Until.Sub(s.Stored)
		}
	}
	c.maxClockLead = max(c.maxClockLead, h.Index.When.Max.Sub(s.Stored))
	if c.Records == 0 {
		c.From = h.Index.When.Min
	}
	if h.Checkpoint.Size <= c.nextSeq {
		return // The segment is on the shorter branch of a fork.
	}
	for _, activity := range s.activities {
		v.downtime.Observe(c.ID, activity)
	}
	c.Records += h.Checkpoint.Size - max(c.nextSeq, h.Start.Size)
	c.nextSeq, c.invalidAtEnd, c.Checkpoint = h.Checkpoint.Size, false, h.Note
	if h.Index.When.Max.After(c.Until) {
		c.Until = h.Index.When.Max
	}
}

// checkPredecessors compares each chain with the checkpoint in its successor's start record.
func (v *verifier) checkPredecessors(ctx context.Context) error {
	// A predecessor may have been extended or created after it was listed.
	for pending := v.sortChains(); len(pending) > 0; pending = pending[1:] {
		if referenced := pending[0].predecessor; referenced != nil && referenced.Size > v.getChain(referenced.ID).nextSeq {
			predecessor := v.getChain(referenced.ID)
			hadStart := predecessor.hasStart
			if err := v.addNewSegments(ctx, predecessor, ""); err != nil {
				return err
			}
			if predecessor.hasStart && !hadStart {
				pending = append(pending, predecessor)
			}
		}
	}

	successors := map[chain.ID]*chainState{}
	var previous *chainState
	for _, c := range v.sortChains() {
		switch {
		case c.predecessor != nil && successors[c.predecessor.ID] != nil:
			v.addFailure(newFinding(Cloned, c.String(), "it and %s both cite %s as their predecessor: the collector's state was cloned or restored",
				successors[c.predecessor.ID].Chain.Chain, c.predecessor.Chain))
			fallthrough
		case c.predecessor != nil:
			v.checkPredecessor(c, v.getChain(c.predecessor.ID))
			successors[c.predecessor.ID] = c
		case c.hasStart && previous != nil && previous.Collector == c.Collector:
			v.addNote(newFinding(Unlinked, c.String(), "it cites no predecessor, so the collector had lost its journal, and nothing vouches for the end of %s", previous.Chain.Chain))
		}
		if c.Records > 0 {
			previous = c
		}
	}
	return nil
}

func (v *verifier) checkPredecessor(c, before *chainState) {
	switch referenced := *c.predecessor; {
	case referenced.Size > before.nextSeq:
		if !before.invalidAtEnd {
			v.missingRanges = append(v.missingRanges, missingRange{
				id: before.ID, from: before.nextSeq, to: referenced.Size, latest: c.StartTime(), evidence: "its successor " + c.Chain.Chain,
			})
		}
	case referenced.Size < before.nextSeq:
		v.addFailure(newFinding(Cloned, c.String(), "it takes over from %s at seq %d, but that chain goes on: the collector's state was cloned or restored", referenced.Chain, referenced.Size))
	case !slices.ContainsFunc(before.tips, func(t tip) bool { return t.Checkpoint == referenced }):
		v.addFailure(newFinding(Rewritten, before.String(), "it is not the chain that its successor %s cites, though a trusted key signed it", c.Chain.Chain))
	}
}
