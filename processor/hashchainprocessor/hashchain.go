package hashchainprocessor

import (
	"context"
	"errors"
	"slices"
	"time"

	"go.opentelemetry.io/collector/consumer/consumererror"
	"go.opentelemetry.io/collector/pdata/plog"

	"github.com/agentaudit/agentaudit/internal/auditlog/journal"
	"github.com/agentaudit/agentaudit/internal/pipeline"
	"github.com/agentaudit/agentaudit/internal/pipeline/redact"
	"github.com/agentaudit/agentaudit/internal/record"
	"github.com/agentaudit/agentaudit/internal/schema"
)

var errNotRedacted = errors.New("hashchain takes records only straight from the redact processor: put that before it in the pipeline")

func (p *hashchain) consume(ctx context.Context, logs plog.Logs) error {
	count := logs.LogRecordCount()
	if count == 0 {
		return nil
	}
	if !redact.IsRedacted(ctx, logs) {
		p.metrics.refuse(ctx, count, "not_redacted")
		return consumererror.NewPermanent(errNotRedacted)
	}
	records := slices.AppendSeq(make([]record.Record, 0, count), record.All(logs))
	entries, release, err := encodeRecords(ctx, records)
	defer release()
	if validationErr := err; validationErr != nil {
		var droppedCount int
		records, entries, droppedCount, err = repairInvalid(records, entries)
		if droppedCount > 0 && pipeline.GetDecisionRequest(ctx) != nil {
			err = validationErr // A tool must not run without its record.
		} else {
			p.metrics.refuse(ctx, droppedCount, "invalid")
		}
	}
	if err == nil && p.MaxRecordBytes > 0 {
		entries, err = shrinkOversized(records, entries, p.MaxRecordBytes)
	}
	if err != nil {
		p.metrics.refuse(ctx, count, "invalid")
		return consumererror.NewPermanent(err)
	}

	// Free the records, so that the garbage collector does not scan them during the fsync.
	logs.ResourceLogs().RemoveIf(func(plog.ResourceLogs) bool { return true })
	if err := pipeline.GetOrder(ctx).BeginCommit(); err != nil {
		return err
	}
	startTime := time.Now()
	err = p.journal.Commit(entries, p.getReservedSize(ctx))
	switch {
	case err == nil:
		p.metrics.CommitDurationSeconds.Record(ctx, time.Since(startTime).Seconds())
	case errors.Is(err, journal.ErrFull):
		p.metrics.refuse(ctx, count, "full")
	case errors.Is(err, journal.ErrClosed):
		p.metrics.refuse(ctx, count, "shutdown")
	default:
		p.metrics.refuse(ctx, count, "disk")
	}
	return err
}

// getReservedSize returns the journal space that this batch may not use. The last tenth is for hooks: a rejected
// log is retried, but a rejected hook blocks its agent.
func (p *hashchain) getReservedSize(ctx context.Context) int64 {
	if origin, _ := pipeline.GetOrigin(ctx); origin.Mode != pipeline.Imported && origin.MayReport(schema.Agent) {
		return 0
	}
	return p.MaxSizeMiB << 20 / 10
}
