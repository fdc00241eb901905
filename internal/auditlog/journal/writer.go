package journal

import (
	"fmt"
	"time"

	"github.com/agentaudit/agentaudit/internal/auditlog/chain"
	"github.com/agentaudit/agentaudit/internal/auditlog/signing"
)

// writer is the state that only the holder of Journal.commitMu may access.
type writer struct {
	slots  []*slot
	signer *signing.Signer
	// id and state are those of the chain, which has no records until it is open.
	id    chain.ID
	state chain.State
	day   time.Time
	// cause, predecessor and pendingGaps are written with the next start record.
	cause, predecessor string
	pendingGaps        []string
	// lastLifecycleAt is the time of the last lifecycle record.
	lastLifecycleAt clockSample
	// rotateAfter delays the retry of a failed key rotation.
	rotateAfter time.Duration

	// active receives the commits, or is nil between batches.
	active *slot
	// number and previous are the number and length of the latest finished batch.
	number   uint64
	previous int64
	timer    *time.Timer
	closed   bool
}

// commit writes entries to today's chain, after any lifecycle records that are due.
func (j *Journal) commit(entries ...[]chain.Entry) error {
	if j.closed {
		return ErrClosed
	}
	now := j.clock()
	err := j.ensureChainOpen(now)
	if err == nil && len(entries) > 0 {
		err = j.write(now.wall, entries...)
	}
	if err != nil {
		return fmt.Errorf("cannot write the journal in %s: %w", j.Dir, err)
	}
	return nil
}

// write links entries and syncs them as one frame. The chain advances only on success.
func (j *Journal) write(when time.Time, entries ...[]chain.Entry) error {
	s, err := j.acquireSlot(when)
	if err != nil {
		return err
	}
	size := 0
	for _, list := range entries {
		for _, e := range list {
			size += len(e.Text) + chain.Overhead
		}
	}
	lines, state, before := s.reserveLines(size, j.BatchSize), j.state.Clone(), s.length
	timestamp := chain.AppendTime(make([]byte, 0, 32), when)
	for _, list := range entries {
		for _, e := range list {
			lines = state.Link(lines, e, timestamp)
		}
	}
	if err := s.append(lines[len(s.lines):]); err != nil {
		return err
	}
	j.state, s.end, s.lines = state, state, lines

	// No goroutine waits on these fields, so they need no broadcast.
	j.mu.Lock()
	j.backlog, j.activeSince = j.backlog+s.length-before, s.Opened
	j.committed.Last, j.committed.Length = s.number, s.length
	j.saveWatermark()
	j.mu.Unlock()
	switch number := s.number; {
	case s.length >= j.BatchSize:
		j.finishBatch()
	case before == 0:
		j.timer = time.AfterFunc(j.SealAfter, func() {
			j.commitMu.Lock()
			defer j.commitMu.Unlock()
			if j.number < number {
				j.finishBatch()
			}
		})
	}
	return nil
}

// acquireSlot returns the slot to write to. It waits for a busy sealer, but not for a
// failing one.
func (j *Journal) acquireSlot(when time.Time) (*slot, error) {
	if j.active == nil {
		err := ErrClosed
		j.waitUntil(func() bool {
			if len(j.free) > 0 {
				j.active, j.free = j.free[0], j.free[1:]
				j.active.length = 0
				return true
			}
			err = j.sealErr
			return err != nil
		})
		if j.active == nil {
			return nil, err
		}
	}
	s := j.active
	if s.length == 0 {
		s.number, s.signer, s.preamble = j.number+1, j.signer, preamble{j.id, j.state, when, j.previous}
	}
	return s, nil
}

// finishBatch finishes the active batch and passes it to the sealer.
func (j *Journal) finishBatch() {
	s := j.active
	if s == nil || s.length == 0 {
		return
	}
	if j.timer != nil {
		j.timer.Stop()
	}
	j.active, j.number, j.previous = nil, s.number, s.length
	j.update(func() { j.unsealed, j.activeSince = append(j.unsealed, s), time.Time{} })
}
