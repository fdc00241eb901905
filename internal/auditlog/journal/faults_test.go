package journal

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/internal/schema"
)

// newFault returns a fault that fails ops with err while enabled is set.
func newFault(enabled *atomic.Bool, err error, ops ...string) fault {
	return func(_ int, op string) error {
		if enabled.Load() && slices.Contains(ops, op) {
			return err
		}
		return nil
	}
}

func newStoreOutage() fault {
	var always atomic.Bool
	always.Store(true)
	return newFault(&always, syscall.ECONNREFUSED, "store")
}

// The calls are those of a recovery, commits, a new day, sealing, storing and a shutdown.
func TestFaultAtEveryCall(t *testing.T) {
	t.Parallel()
	dir := newKeys(t)
	for _, tc := range []struct {
		name      string
		err       error
		powerLoss bool
	}{{"kill", errKilled, false}, {"power loss", errKilled, true}, {"error, then power loss", syscall.EIO, true}} {
		t.Run(tc.name, func(t *testing.T) {
			t.Parallel()
			for faultIndex := 1; ; faultIndex++ {
				fx := newFixture(t, dir, uint64(faultIndex))
				earlier := fx.start(newStoreOutage())
				require.NoError(t, earlier.send(4))
				earlier.crash()

				p := fx.start(func(call int, _ string) error { return map[int]error{faultIndex: tc.err}[call] })
				_ = p.send(3)
				fx.advanceClock(day, 0, 0)
				_ = p.send(2)
				if p.stop(); tc.powerLoss {
					fx.memDisk.simulatePowerLoss()
				}
				if fx.drainAndVerify(); p.calls < faultIndex {
					require.Greater(t, faultIndex, 50)
					return
				}
			}
		})
	}
}

func TestRandomFaults(t *testing.T) {
	t.Parallel()
	dir := newKeys(t)
	for seed := range uint64(150) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			fx, random := newFixture(t, dir, seed), rand.New(rand.NewPCG(seed, 1))
			for range 5 {
				end, faultRandom := 8+random.IntN(40), rand.New(rand.NewPCG(random.Uint64(), 0))
				p := fx.start(func(call int, op string) error {
					switch roll := faultRandom.IntN(20); {
					case call >= end:
						return errKilled
					case roll == 0 || op == "sync" && roll < 6:
						return syscall.EIO
					}
					return nil
				})
				_ = p.send(6)
				if p.crash(); random.IntN(2) == 0 {
					fx.memDisk.simulatePowerLoss()
				}
			}
			fx.drainAndVerify()
		})
	}
}

func TestRecoveryRewritesAfterFailedSync(t *testing.T) {
	dir := newKeys(t)
	for seed := range uint64(10) {
		var faultEnabled atomic.Bool
		fx := newFixture(t, dir, seed)
		p := fx.start(newFault(&faultEnabled, syscall.EIO, "sync"))
		faultEnabled.Store(true)
		require.Error(t, p.send(1))
		p.crash()

		// The next run finds that record in the cache and references it, but cannot seal it.
		p = fx.start(newFault(&faultEnabled, syscall.EIO, "rename"))
		require.NoError(t, p.send(1))
		p.crash()
		fx.memDisk.simulatePowerLoss()
		fx.drainAndVerify()
	}
}

func TestCommitsResumeAfterDiskError(t *testing.T) {
	for op, cause := range map[string]error{"write": syscall.ENOSPC, "sync": syscall.EIO} {
		var faultEnabled atomic.Bool
		fx := newFixture(t, newKeys(t), 0)
		p := fx.start(newFault(&faultEnabled, cause, op))
		require.NoError(t, p.send(5))
		faultEnabled.Store(true)
		for range 3 {
			require.ErrorIs(t, p.send(1), cause)
		}
		faultEnabled.Store(false)
		waitForCondition(t, func() bool { return p.send(1) == nil })
		p.stop()
		fx.memDisk.simulatePowerLoss()

		records := fx.drainAndVerify()
		require.Len(t, filterByEvent(records, "agent.session_start"), 6)
		gaps := filterByEvent(records, schema.Gap)
		require.Len(t, gaps, 1)
		require.Contains(t, gaps[0].claims.Detail, fmt.Sprintf(": %d;", fx.sent-6))
	}
}

func TestStoreOutageFillsJournalWithoutLoss(t *testing.T) {
	var outage atomic.Bool
	outage.Store(true)
	fx := newFixture(t, newKeys(t), 0)
	fx.MaxSize = 30_000
	p := fx.start(newFault(&outage, syscall.ECONNREFUSED, "store"))
	require.NoError(t, p.send(10))
	require.ErrorIs(t, p.Commit(newEntries("bulk", 0), fx.MaxSize-1), ErrFull, "the reserved bytes are not free")
	// Sealing compresses the backlog concurrently, so send more than fits even when sealed.
	require.ErrorIs(t, p.send(5000), ErrFull)
	size, oldest := p.Backlog()
	require.Less(t, size, fx.MaxSize+fx.BatchSize)
	require.False(t, oldest.IsZero())

	outage.Store(false)
	waitForCondition(t, func() bool { size, _ := p.Backlog(); return size < fx.BatchSize })
	p.runMaintenance()
	require.NoError(t, p.send(1))
	p.crash()
	require.Contains(t, summarizeEvents(fx.drainAndVerify()), "gap:input_refused session_start start")
}

func TestConcurrentSendersShareCommits(t *testing.T) {
	fx := newFixture(t, newKeys(t), 0)
	fx.BatchSize = 100_000
	p := fx.start(nil)
	var senders sync.WaitGroup
	// While one commit is in flight, the others form one group.
	p.commitMu.Lock()
	for range 64 {
		senders.Go(func() { _ = p.send(1) })
	}
	waitForCondition(t, func() bool {
		p.mu.Lock()
		defer p.mu.Unlock()
		return p.pendingGroup != nil && len(p.pendingGroup.entries) == 64
	})
	before := p.calls
	p.commitMu.Unlock()
	senders.Wait()
	require.Equal(t, 3, p.calls-before, "one write and one sync of the slot, and one write of the watermark")
	p.crash()
	fx.memDisk.simulatePowerLoss()
	require.Len(t, fx.acked, 64)
	fx.drainAndVerify()
}
