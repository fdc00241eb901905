package correlateprocessor

import (
	"context"
	"errors"
	"sync"

	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/plog"
	"go.uber.org/zap"

	"github.com/agentaudit/agentaudit/internal/pipeline"
	"github.com/agentaudit/agentaudit/internal/pipeline/correlate"
	"github.com/agentaudit/agentaudit/internal/schema"
)

type correlateProcessor struct {
	correlator *correlate.Correlator
	next       consumer.Logs
	log        *zap.Logger
	// stopContext is done once shutdown has called stop.
	stopContext context.Context
	stop        context.CancelFunc
	running     sync.WaitGroup
}

func (p *correlateProcessor) consume(ctx context.Context, logs plog.Logs) (err error) {
	origin, ok := pipeline.GetOrigin(ctx)
	if !ok {
		return errors.New("correlate must come after the claims processor")
	}
	// The previous batch's records must be buffered before this batch can release them.
	if origin.Mode != pipeline.Imported && origin.MayReport(schema.Host) {
		if err := pipeline.GetOrder(ctx).BeginCommit(); err != nil {
			return err
		}
	}
	done := p.correlator.Process(logs, &origin)
	if logs.LogRecordCount() > 0 {
		err = p.next.ConsumeLogs(ctx, logs)
	}
	done(err == nil)
	return err
}

// commitReleased retries until stopContext is done, and then tries once.
func (p *correlateProcessor) commitReleased(batch correlate.ReleasedBatch) {
	ctx := pipeline.WithOrigin(context.Background(), correlate.ReleaseOrigin)
	err := pipeline.CommitWithRetry(p.stopContext, p.log, correlate.ReleaseOrigin.Receiver,
		func() error { return p.next.ConsumeLogs(ctx, batch.Logs()) },
		func() error { return p.next.ConsumeLogs(ctx, correlate.NewGap(pipeline.RejectedCause, batch.Len())) })
	if err != nil {
		p.log.Error("Host records from before an agent's first hook were not stored", zap.Int("records", batch.Len()), zap.Error(err))
	}
}
