package server

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/receiver/receivertest"

	"github.com/agentaudit/agentaudit/internal/format"
	"github.com/agentaudit/agentaudit/internal/pipeline"
	"github.com/agentaudit/agentaudit/internal/record"
)

func newTestCommitter(t *testing.T, consume consumer.ConsumeLogsFunc) *OrderedCommitter {
	next, err := consumer.NewLogs(consume)
	require.NoError(t, err)
	p, err := NewPipeline(receivertest.NewNopSettings(receivertest.NopType), next)
	require.NoError(t, err)
	return p.NewOrderedCommitter(t.Context(), pipeline.Origin{}, nil)
}

func TestOrderedCommitterKeepsOrderAndStopsAtRejection(t *testing.T) {
	const batchCount = 12
	random := rand.New(rand.NewPCG(1, 1))
	for rejectedIndex := range batchCount {
		delays := random.Perm(4 * batchCount)
		var decoded, tracked, undone, committed, reported, expected []int
		committer := newTestCommitter(t, func(ctx context.Context, logs plog.Logs) error {
			order := pipeline.GetOrder(ctx)
			index, _ := strconv.Atoi(slices.Collect(record.All(logs))[0].Claim("cause").Str())
			enterStage := func(stage pipeline.Stage) {
				time.Sleep(time.Duration(delays[batchCount*int(stage)+index]) * 20 * time.Microsecond)
				order.EnterStage(stage)
			}
			enterStage(pipeline.Decoding)
			decoded = append(decoded, index)
			enterStage(pipeline.Tracking)
			tracked = append(tracked, index)
			enterStage(pipeline.Redacting)
			enterStage(pipeline.Committing)
			if err := order.BeginCommit(); err != nil || index == rejectedIndex {
				order.Rollback(func() { undone = append(undone, index) })
				return cmp.Or(err, errors.New("full"))
			}
			committed = append(committed, index)
			return nil
		})
		for index := range batchCount {
			if index < rejectedIndex {
				expected = append(expected, index)
			}
			if committer.Send(format.NewGapBatch("test", strconv.Itoa(index), 0), func(format.Result) { reported = append(reported, index) }) != nil {
				break
			}
		}
		require.EqualError(t, committer.Wait(), "not recorded: full")
		require.Equal(t, expected, committed)
		require.Equal(t, expected, reported)
		require.IsIncreasing(t, decoded)
		require.Equal(t, decoded, tracked)
		slices.Reverse(undone)
		require.Equal(t, tracked[rejectedIndex:], undone)
	}
}

func TestOrderedCommitterRollsBackBeforeWait(t *testing.T) {
	undone := make(chan struct{})
	committer := newTestCommitter(t, func(ctx context.Context, _ plog.Logs) error {
		pipeline.GetOrder(ctx).Rollback(func() { close(undone) })
		return errors.New("full")
	})
	batch := format.NewGapBatch("test", "test", 0)
	require.NoError(t, committer.Send(batch, nil))
	select {
	case <-undone:
	case <-time.After(time.Minute):
		t.Fatal("timeout waiting for the rollback")
	}
	require.EqualError(t, committer.Send(batch, nil), "not recorded: full")
	require.EqualError(t, committer.Wait(), "not recorded: full")
}
