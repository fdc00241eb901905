package journal

import (
	"bytes"
	"context"
	"io/fs"
	"maps"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/internal/auditlog/chain"
	"github.com/agentaudit/agentaudit/internal/schema"
)

// drainAndCount runs the journal until all is stored. It returns the number of
// acknowledged records that are missing, and of the gap records that report damage.
func (fx *fixture) drainAndCount() (missingCount, gapCount int) {
	p := fx.start(nil)
	require.True(fx, p.Flush(context.Background()))
	p.stop()
	records, _ := fx.read()
	for _, id := range fx.acked {
		if !slices.ContainsFunc(records, func(r storedRecord) bool { return r.session == id }) {
			missingCount++
		}
	}
	for _, gap := range filterByEvent(records, schema.Gap) {
		if gap.claims.Cause == chain.CauseJournalDamaged {
			gapCount++
		}
	}
	return missingCount, gapCount
}

// corruptFile deletes a file, or truncates or zeroes it from its start, a frame boundary or any offset.
func corruptFile(m *memDisk, name string, random *rand.Rand) {
	data := slices.Clone(m.names[name].cached)
	used := len(bytes.TrimRight(data, "\x00"))
	offset := []int{0, max(0, bytes.LastIndex(data, []byte(frameMagic))), random.IntN(used + 1)}[random.IntN(3)]
	switch random.IntN(3) {
	case 0:
		delete(m.names, name)
	case 1:
		m.put(name, data[:offset])
	default:
		clear(data[offset:])
		m.put(name, data)
	}
}

func TestEveryLossIsRecorded(t *testing.T) {
	t.Parallel()
	dir, lossCount := newKeys(t), 0
	for seed := range uint64(120) {
		var outage atomic.Bool
		fx, random := newFixture(t, dir, seed), rand.New(rand.NewPCG(seed, 2))
		p := fx.start(newFault(&outage, fs.ErrClosed, "store"))
		require.NoError(t, p.send(random.IntN(6)))
		outage.Store(random.IntN(3) > 0)
		require.NoError(t, p.send(1+random.IntN(9)))
		if random.IntN(3) > 0 {
			p.kill()
		}
		p.stop()
		probability := []float64{0.3, 1}[random.IntN(2)]
		for _, name := range slices.Sorted(maps.Keys(fx.memDisk.names)) {
			if name != fx.getWatermarkName() && random.Float64() < probability {
				corruptFile(fx.memDisk, name, random)
			}
		}

		missingCount, gapCount := fx.drainAndCount()
		if missingCount > 0 {
			lossCount++
			require.NotZero(t, gapCount, "seed %d: %d records are lost without a gap", seed, missingCount)
		}
		_, laterGapCount := fx.drainAndCount()
		require.Equal(t, gapCount, laterGapCount, "seed %d: the loss is recorded again", seed)
	}
	require.Greater(t, lossCount, 40)
}

func TestLossIsRecordedOnceDuringOutage(t *testing.T) {
	fx := newFixture(t, newKeys(t), 0)
	p := fx.start(newStoreOutage())
	require.NoError(t, p.send(20))
	p.stop()
	require.Contains(t, fx.memDisk.names, formatFileName(2, sealedSuffix))
	delete(fx.memDisk.names, formatFileName(2, sealedSuffix))
	for range 3 {
		fx.start(newStoreOutage()).stop()
	}
	missingCount, gapCount := fx.drainAndCount()
	require.NotZero(t, missingCount)
	require.Equal(t, 1, gapCount)
}

func TestRemovingDrainedJournalRecordsNoGap(t *testing.T) {
	fx := newFixture(t, newKeys(t), 0)
	p := fx.start(nil)
	require.NoError(t, p.send(5))
	p.stop()
	maps.DeleteFunc(fx.memDisk.names, func(name string, _ *inode) bool { return name != fx.getWatermarkName() })
	missingCount, gapCount := fx.drainAndCount()
	require.Zero(t, missingCount)
	require.Zero(t, gapCount)
}

// Release 0.1.0 wrote the same files, and no watermark.
func TestMissingWatermark(t *testing.T) {
	for _, truncated := range []bool{false, true} {
		fx, _ := newUnsealedFixture(t, newKeys(t), 3)
		delete(fx.memDisk.names, fx.getWatermarkName())
		expectedMissing, expectedGaps := 0, 0
		if truncated {
			fx.memDisk.put(slotNames[0], nil)
			expectedMissing, expectedGaps = 3, 1
		}
		missingCount, gapCount := fx.drainAndCount()
		require.Equal(t, expectedMissing, missingCount)
		require.Equal(t, expectedGaps, gapCount)
	}
}

func TestReadOnlyKeysDirectory(t *testing.T) {
	fx := newFixture(t, newKeys(t), 0)
	var denied bool
	// The first file that a start opens is the watermark's temporary file.
	p := fx.start(func(_ int, op string) error {
		if op == "open" && !denied {
			denied = true
			return fs.ErrPermission
		}
		return nil
	})
	require.NotNil(t, p.Journal)
	require.NoError(t, p.send(3))
	p.crash()
	require.NotContains(t, fx.memDisk.names, fx.getWatermarkName())
	fx.drainAndVerify()
}
