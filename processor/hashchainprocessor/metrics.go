package hashchainprocessor

import (
	"context"
	"errors"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/agentaudit/agentaudit/internal/auditlog/journal"
	"github.com/agentaudit/agentaudit/processor/hashchainprocessor/internal/metadata"
)

type metrics struct{ *metadata.TelemetryBuilder }

// observeJournal registers the gauges of j until Shutdown.
func (m metrics) observeJournal(j *journal.Journal) error {
	// A series that starts at its first rejection would show no increase to alert on.
	for _, cause := range []string{"full", "disk", "invalid", "not_redacted", "shutdown"} {
		m.refuse(context.Background(), 0, cause)
	}
	return errors.Join(
		m.RegisterJournalLimitBytesCallback(func(_ context.Context, o metric.Int64Observer) error {
			o.Observe(j.MaxSize)
			return nil
		}),
		m.RegisterJournalSizeBytesCallback(func(_ context.Context, o metric.Int64Observer) error {
			size, _ := j.Backlog()
			o.Observe(size)
			return nil
		}),
		m.RegisterJournalOldestAgeSecondsCallback(func(_ context.Context, o metric.Float64Observer) error {
			var age time.Duration
			if _, oldest := j.Backlog(); !oldest.IsZero() {
				age = max(0, time.Since(oldest))
			}
			o.Observe(age.Seconds())
			return nil
		}))
}

func (m metrics) refuse(ctx context.Context, recordCount int, cause string) {
	m.RefusedRecordsTotal.Add(ctx, int64(recordCount), metric.WithAttributes(attribute.String("cause", cause)))
}
