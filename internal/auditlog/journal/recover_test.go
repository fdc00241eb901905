package journal

import (
	"bytes"
	"context"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/internal/auditlog/chain"
	"github.com/agentaudit/agentaudit/internal/auditlog/signing"
	"github.com/agentaudit/agentaudit/internal/schema"
)

// newUnsealedFixture returns a fixture whose killed collector left n records in its first slot.
func newUnsealedFixture(t *testing.T, dir string, n int) (fx *fixture, slot []byte) {
	fx = newFixture(t, dir, 0)
	fx.BatchSize = 100_000
	p := fx.start(nil)
	require.NoError(t, p.send(n))
	p.crash()
	return fx, bytes.TrimRight(fx.memDisk.names[slotNames[0]].cached, "\x00")
}

func TestTornWriteLosesOnlyLastCommit(t *testing.T) {
	dir := newKeys(t)
	for truncatedBytes := 1; truncatedBytes < 1000; truncatedBytes += 83 {
		fx, slot := newUnsealedFixture(t, dir, 2)
		require.Less(t, bytes.LastIndex(slot, []byte(frameMagic)), len(slot)-truncatedBytes)
		fx.memDisk.put(slotNames[0], slot[:len(slot)-truncatedBytes])
		// A commit that was torn did not advance the watermark.
		fx.memDisk.put(fx.getWatermarkName(), watermark{1, 1, 1, int64(bytes.LastIndex(slot, []byte(frameMagic)))}.appendTo(nil))
		fx.acked = fx.acked[:1]
		require.Equal(t, "start:startup session_start start:startup stop:shutdown", summarizeEvents(fx.drainAndVerify()))
	}
}

func TestCorruptionIsQuarantinedAndRecorded(t *testing.T) {
	t.Run("in a slot", func(t *testing.T) {
		fx, slot := newUnsealedFixture(t, newKeys(t), 3)
		fx.memDisk.put(slotNames[0], bytes.Replace(slot, []byte(`"2"`), []byte(`"7"`), 1))
		fx.start(nil).stop()
		fx.start(nil).stop()
		records, _ := fx.read()
		require.Equal(t, "start:startup session_start start:startup gap:journal_damaged stop:shutdown start:startup stop:shutdown", summarizeEvents(records))
		require.Contains(t, string(fx.memDisk.names[formatFileName(1, damagedSuffix)].cached), `"session_id": "3"`)
	})
	t.Run("in the number of the last stored batch", func(t *testing.T) {
		fx := newFixture(t, newKeys(t), 0)
		fx.start(nil).stop()
		p := fx.start(nil)
		require.NoError(t, p.send(1))
		p.crash()
		fx.memDisk.names[lastName].cached[0] ^= 0x40
		fx.drainAndVerify()
	})
	t.Run("in a sealed file", func(t *testing.T) {
		fx := newFixture(t, newKeys(t), 0)
		p := fx.start(newStoreOutage())
		require.NoError(t, p.send(12))
		p.stop()
		fx.stored = nil
		sealed := fx.memDisk.names[formatFileName(2, sealedSuffix)].cached
		sealed[len(sealed)-1] ^= 1

		p = fx.start(nil)
		waitForCondition(t, func() bool { _, oldest := p.Backlog(); return fx.countSegments() > 2 && !oldest.IsZero() })
		p.stop()
		records, _ := fx.read()
		require.Contains(t, summarizeEvents(records), "gap:journal_damaged")
		require.NotNil(t, fx.memDisk.names[formatFileName(2, damagedSuffix)])
		fx.requireOnce(records, []string{"1", "12"})
	})
}

func TestClonedStateDoesNotForkChain(t *testing.T) {
	dir := newKeys(t)
	for copied := range 8 {
		for _, lost := range [][]string{nil, {lastName}, slotNames[:], {lastName, slotNames[0], slotNames[1]}} {
			fx := newFixture(t, dir, 0)
			original := fx.start(nil)
			require.NoError(t, original.send(copied))
			backup := fx.memDisk.clone()
			require.NoError(t, original.send(3))

			for _, name := range lost {
				delete(backup.names, name)
			}
			fx.memDisk = backup
			clone := fx.start(nil)
			require.NoError(t, clone.send(4))
			require.NoError(t, original.send(4))
			clone.stop()
			original.stop()

			records, checkpoints := fx.read()
			fx.requireOnce(records, fx.acked)
			if predecessor := filterByEvent(records, schema.Start)[1].claims.Predecessor; predecessor != "" || lost == nil {
				c, err := chain.ParseCheckpoint(predecessor)
				require.NoError(t, err)
				require.True(t, checkpoints[c], "the clone references a checkpoint of the original")
			}
		}
	}
}

func TestRecoveryWithLostKey(t *testing.T) {
	fx, _ := newUnsealedFixture(t, newKeys(t), 2)
	fx.Keys, fx.Collector = t.TempDir(), "renamed"
	fx.start(nil).stop()
	records, _ := fx.read()
	fx.requireOnce(records, fx.acked)
	require.Empty(t, filterByEvent(records, schema.Start)[1].claims.Predecessor)
}

func TestRotationCrashAtEveryCall(t *testing.T) {
	t.Parallel()
	for faultIndex := 1; ; faultIndex++ {
		fx := newFixture(t, newKeys(t), uint64(faultIndex))
		var calls atomic.Int32
		calls.Store(-1 << 30)
		p := fx.start(func(int, string) error { return map[int32]error{int32(faultIndex): errKilled}[calls.Add(1)] })
		old := p.Key()
		require.NoError(t, p.send(1))
		next, err := signing.RequestRotation(fx.Keys, time.Now())
		require.NoError(t, err)
		calls.Store(0)
		p.runMaintenance()
		_ = p.send(1)
		p.stop()
		fx.memDisk.simulatePowerLoss()

		records := fx.drainAndVerify()
		require.Equal(t, old, filterByEvent(records, schema.KeyRotation)[0].key)
		var start storedRecord
		for _, r := range records {
			if r.event == schema.Start {
				start = r
			}
			require.Equal(t, start.key, r.key, "a chain has one key")
		}
		require.Equal(t, next.Public(), start.key)
		require.Equal(t, next.Rotations, start.claims.Rotations)
		if int(calls.Load()) < faultIndex {
			return
		}
	}
}

func TestJournalLockIsExclusive(t *testing.T) {
	o := newFixture(t, newKeys(t), 0).Options
	o.Dir, o.Store = t.TempDir(), func(context.Context, []byte) error { return nil }
	for range 2 {
		j, err := Open(o)
		require.NoError(t, err)
		_, err = Open(o)
		require.ErrorContains(t, err, "another collector is using the journal in "+o.Dir)
		require.NoError(t, j.Close(t.Context()))
		require.ErrorIs(t, j.Commit(newEntries("late", 0), 0), ErrClosed)
	}
}

func TestRemovedSealedFileIsRecorded(t *testing.T) {
	var outage atomic.Bool
	outage.Store(true)
	fx := newFixture(t, newKeys(t), 0)
	p := fx.start(newFault(&outage, syscall.ECONNREFUSED, "store"))
	require.NoError(t, p.send(12))
	waitForCondition(t, func() bool { return p.Remove(formatFileName(2, sealedSuffix)) == nil })
	outage.Store(false)
	waitForCondition(t, func() bool { return fx.countSegments() > 1 })
	p.stop()
	backlog, _ := p.Backlog()
	require.Zero(t, backlog)
	records, _ := fx.read()
	require.Contains(t, filterByEvent(records, schema.Gap)[0].claims.Detail, "2.sealed was removed")
}
