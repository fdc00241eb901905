// Package hashchainprocessor links records, commits them to the journal, and sends
// sealed segments to the exporters.
package hashchainprocessor

import (
	"context"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/processor"

	"github.com/agentaudit/agentaudit/internal/collector/stage"
	"github.com/agentaudit/agentaudit/processor/hashchainprocessor/internal/metadata"
)

// NewFactory returns the factory of the "hashchain" processor.
func NewFactory() processor.Factory {
	return processor.NewFactory(metadata.Type, createDefaultConfig,
		processor.WithLogs(createLogs, metadata.LogsStability))
}

func createDefaultConfig() component.Config {
	return &Config{MaxSizeMiB: 1024, SegmentSizeKiB: 7168, SealAfter: 5 * time.Second, DrainTimeout: 20 * time.Second}
}

func createLogs(_ context.Context, set processor.Settings, cfg component.Config, next consumer.Logs) (processor.Logs, error) {
	telemetry, err := metadata.NewTelemetryBuilder(set.TelemetrySettings)
	if err != nil {
		return nil, err
	}
	p := &hashchain{Config: cfg.(*Config), id: set.ID, logger: set.Logger, metrics: metrics{telemetry}, next: next, started: make(chan struct{})}
	return stage.Stage{OnStart: p.start, ShutdownFunc: p.shutdown, ConsumeLogsFunc: p.consume}, nil
}
