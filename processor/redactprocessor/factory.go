// Package redactprocessor replaces content with keyed digests, unless it is opted in.
package redactprocessor

import (
	"context"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/processor"

	"github.com/agentaudit/agentaudit/internal/collector/coordinator"
	"github.com/agentaudit/agentaudit/internal/collector/stage"
	"github.com/agentaudit/agentaudit/internal/pipeline/condition"
	"github.com/agentaudit/agentaudit/processor/redactprocessor/internal/metadata"
)

// NewFactory returns the factory of the "redact" processor.
func NewFactory() processor.Factory {
	return processor.NewFactory(metadata.Type, createDefaultConfig,
		processor.WithLogs(createLogs, metadata.LogsStability))
}

func createDefaultConfig() component.Config {
	return &Config{MaxContent: 64 << 10}
}

func createLogs(_ context.Context, _ processor.Settings, cfg component.Config, next consumer.Logs) (processor.Logs, error) {
	p := &redactProcessor{Config: cfg.(*Config), next: next}
	for _, opt := range p.Content {
		when, err := condition.Parse(opt.When)
		if err != nil {
			return nil, err
		}
		p.conditions = append(p.conditions, when)
	}
	if err := coordinator.CheckDigestKey(p.DigestKey); err != nil {
		return nil, err
	}
	return stage.Stage{OnStart: p.start, ConsumeLogsFunc: p.consume}, nil
}
