package pipeline

import (
	"context"
	"time"

	"github.com/cenkalti/backoff/v7"
	"go.opentelemetry.io/collector/consumer/consumererror"
	"go.uber.org/zap"
)

// RejectedCause is the cause of the gap record that replaces a permanently rejected batch.
const RejectedCause = "pipeline_rejected"

// CommitWithRetry calls commit until it succeeds, and fails only once ctx is done. After a
// permanent error it calls commitGap instead, so that the sender continues once the loss is
// recorded. Consumers modify their batch, so both functions must build a new one on each call.
func CommitWithRetry(ctx context.Context, logger *zap.Logger, source string, commit, commitGap func() error) error {
	isRejected, isRetrying := false, false
	_, err := backoff.Retry(ctx, func() (_ struct{}, err error) {
		if !isRejected {
			if err = commit(); !consumererror.IsPermanent(err) {
				return struct{}{}, err
			}
			isRejected = true
			logger.Error("A processor permanently rejected a batch: recording a gap instead", zap.String("source", source), zap.Error(err))
		}
		return struct{}{}, commitGap()
	},
		backoff.WithBackOff(&backoff.ExponentialBackOff{InitialInterval: 50 * time.Millisecond, Multiplier: 2, MaxInterval: time.Second}),
		backoff.WithMaxElapsedTime(0),
		backoff.WithNotify(func(err error, _ time.Duration) {
			if !isRetrying {
				logger.Warn("Cannot commit a batch: retrying", zap.String("source", source), zap.Error(err))
			}
			isRetrying = true
		}))
	if err == nil && isRetrying {
		logger.Info("Committed the batch after retrying", zap.String("source", source))
	}
	return err
}
