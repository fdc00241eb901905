// Package identityprocessor resolves the user and the agent of each record.
package identityprocessor

import (
	"context"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/processor"

	"github.com/agentaudit/agentaudit/internal/collector/stage"
	"github.com/agentaudit/agentaudit/internal/pipeline/identity"
	"github.com/agentaudit/agentaudit/processor/identityprocessor/internal/metadata"
)

// NewFactory returns the factory of the "identity" processor.
func NewFactory() processor.Factory {
	return processor.NewFactory(metadata.Type, createDefaultConfig,
		processor.WithLogs(createLogs, metadata.LogsStability))
}

func createDefaultConfig() component.Config {
	return &Config{}
}

func createLogs(_ context.Context, _ processor.Settings, cfg component.Config, next consumer.Logs) (processor.Logs, error) {
	p := &identityProcessor{tracker: &identity.Tracker{Agents: cfg.(*Config).AgentSubjects}, next: next}
	return stage.Stage{ConsumeLogsFunc: p.consume}, nil
}
