package journal

import (
	"time"

	"github.com/agentaudit/agentaudit/internal/auditlog/chain"
	"github.com/agentaudit/agentaudit/internal/auditlog/signing"
	"github.com/agentaudit/agentaudit/internal/platform/version"
	"github.com/agentaudit/agentaudit/internal/schema"
)

const (
	heartbeatInterval = time.Hour
	// maintenanceInterval is how often an idle collector runs maintenance.
	maintenanceInterval = time.Minute
	// minClockAnomaly is the shortest suspension or clock step that is recorded.
	minClockAnomaly = 5 * time.Second
	day             = 24 * time.Hour
)

// A lifecycleRecord is a record that the chain writes about itself.
type lifecycleRecord struct {
	event  string
	claims chain.LifecycleClaims
}

func (j *Journal) writeLifecycle(now clockSample, records ...lifecycleRecord) (err error) {
	entries := make([]chain.Entry, len(records))
	for i, n := range records {
		if entries[i], err = j.EncodeLifecycle(n.event, j.host, n.claims); err != nil {
			return err
		}
	}
	if err = j.write(now.wall, entries); err == nil {
		j.lastLifecycleAt = now
	}
	return err
}

// ensureChainOpen opens today's chain if necessary, and writes any lifecycle records that are due.
func (j *Journal) ensureChainOpen(now clockSample) error {
	if err := j.writeHeartbeatIfDue(now); err != nil {
		return err
	}
	if !now.wall.Truncate(day).Equal(j.day) {
		if err := j.stopChainAt(now, chain.CauseDay); err != nil {
			return err
		}
	}
	if j.state.Size > 0 {
		return nil
	}
	return j.startChain(now)
}

// writeHeartbeatIfDue writes a heartbeat after heartbeatInterval, a suspension or a clock step.
func (j *Journal) writeHeartbeatIfDue(now clockSample) error {
	var claims chain.LifecycleClaims
	slept, step := now.since(j.lastLifecycleAt)
	if slept >= minClockAnomaly {
		claims.Slept = slept.Round(time.Millisecond).Seconds()
	}
	if step.Abs() >= minClockAnomaly {
		claims.ClockStep = step.Round(time.Millisecond).Seconds()
	}
	// Write early, because the next check may be a full maintenanceInterval later.
	due := now.awake-j.lastLifecycleAt.awake >= heartbeatInterval-maintenanceInterval-minClockAnomaly
	if j.state.Size == 0 || (!due && claims.Slept == 0 && claims.ClockStep == 0) {
		return nil
	}
	return j.writeLifecycle(now, lifecycleRecord{schema.Heartbeat, claims})
}

func (j *Journal) startChain(now clockSample) error {
	// Two chains opened within a millisecond should still list in order.
	idTime := now.wall
	if after := j.id.StartTime().Add(time.Millisecond); idTime.Before(after) && after.Sub(idTime) < time.Second {
		idTime = after
	}
	j.id, j.day = chain.NewID(j.signer.Public().Collector(), idTime), now.wall.Truncate(day)
	records := []lifecycleRecord{{schema.Start, chain.LifecycleClaims{
		Cause: j.cause, Version: version.Version, ConfigDigest: j.ConfigDigest, Settings: j.Settings,
		Collector: j.id.Collector, Chain: j.id.Chain, Predecessor: j.predecessor, Rotations: j.signer.Rotations,
		HeartbeatInterval: heartbeatInterval.Seconds(),
	}}}
	for _, detail := range j.pendingGaps {
		records = append(records, newGapRecord(detail))
	}
	err := j.writeLifecycle(now, records...)
	if err == nil {
		j.pendingGaps = nil
	}
	return err
}

func newGapRecord(detail string) lifecycleRecord {
	return lifecycleRecord{schema.Gap, chain.LifecycleClaims{Cause: chain.CauseJournalDamaged, Detail: detail}}
}

// stopChain ends the open chain, if any, with the records in last and a stop record.
func (j *Journal) stopChain(cause string, last ...lifecycleRecord) error {
	now := j.clock()
	if err := j.writeHeartbeatIfDue(now); err != nil {
		return err
	}
	return j.stopChainAt(now, cause, last...)
}

func (j *Journal) stopChainAt(now clockSample, cause string, last ...lifecycleRecord) (err error) {
	if j.state.Size == 0 {
		return nil
	}
	if err := j.writeLifecycle(now, append(last, lifecycleRecord{schema.Stop, chain.LifecycleClaims{Cause: cause}})...); err != nil {
		return err
	}
	j.finishBatch()
	j.predecessor, err = j.state.Checkpoint(j.id).Sign(j.signer)
	j.cause, j.state = cause, chain.State{}
	return err
}

// rotateKey activates the pending key, if any. A chain has one key, so the old key seals all of its
// records before it is deleted.
func (j *Journal) rotateKey() error {
	next, err := j.signer.LoadPending(j.Keys)
	if next == nil {
		return err
	}
	signed := next.Rotations[len(next.Rotations)-1]
	if err := j.stopChain(chain.CauseRotation, lifecycleRecord{schema.KeyRotation, chain.LifecycleClaims{Rotation: signed}}); err != nil {
		return err
	}
	if !j.waitUntil(func() bool { err = j.sealErr; return len(j.unsealed) == 0 || err != nil }) || err != nil {
		return err
	}
	err = signing.PromotePending(j.Keys)
	// Even after an error, the key on disk is the one that a restart would seal with.
	if onDisk, _ := signing.Load(j.Keys); err == nil || (onDisk != nil && onDisk.Public() == next.Public()) {
		j.signer = next
		j.Log.Infow("changed the signing key", "key", next.Public().String())
	}
	return err
}

// runMaintenance writes due lifecycle records and rotates the key, even when no record arrives.
func (j *Journal) runMaintenance() {
	j.commitMu.Lock()
	defer j.commitMu.Unlock()
	if j.closed {
		return
	}
	err := j.commit()
	if now := j.clock(); err == nil && now.awake >= j.rotateAfter {
		if err := j.rotateKey(); err != nil {
			j.rotateAfter = now.awake + heartbeatInterval
			j.Log.Errorw("cannot change the signing key; trying again in an hour", "error", err)
		}
		err = j.commit()
	}
	// While the journal is full, a record each minute would only add to it.
	if backlog, _ := j.Backlog(); err == nil && backlog < j.MaxSize {
		err = j.writeRejectionGap()
	}
	if err != nil {
		j.Log.Errorw("records are rejected until this error is resolved", "error", err)
	}
}

func (j *Journal) maintenanceLoop() {
	ticker := time.NewTicker(maintenanceInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			j.runMaintenance()
		case <-j.ctx.Done():
			return
		}
	}
}
