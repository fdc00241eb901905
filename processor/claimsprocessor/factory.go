// Package claimsprocessor maps native payloads and logs to the draft's claims.
package claimsprocessor

import (
	"context"
	"fmt"
	"os"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/processor"

	"github.com/agentaudit/agentaudit/internal/collector/coordinator"
	"github.com/agentaudit/agentaudit/internal/collector/stage"
	"github.com/agentaudit/agentaudit/internal/schema"
	"github.com/agentaudit/agentaudit/processor/claimsprocessor/internal/metadata"
)

// NewFactory returns the factory of the "claims" processor.
func NewFactory() processor.Factory {
	return processor.NewFactory(metadata.Type, createDefaultConfig,
		processor.WithLogs(createLogs, metadata.LogsStability))
}

func createDefaultConfig() component.Config {
	return &Config{Kinds: []schema.Kind{schema.Gateway}}
}

func createLogs(_ context.Context, set processor.Settings, cfg component.Config, next consumer.Logs) (processor.Logs, error) {
	host, err := os.Hostname()
	if err != nil {
		return nil, fmt.Errorf("reading the host name: %w", err)
	}
	p := newProcessor(cfg.(*Config), host, set.Logger, next)
	return stage.Stage{OnStart: func(shared *coordinator.Coordinator) error {
		cfg.(*Config).Senders = shared.Config.ListAuthenticators(set.ID.String())
		return nil
	}, ConsumeLogsFunc: p.consume}, nil
}
