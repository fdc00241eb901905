// Package policyprocessor evaluates ordered rules on agents' live hook calls.
package policyprocessor

import (
	"context"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/processor"
	"go.opentelemetry.io/collector/processor/processorhelper"

	"github.com/agentaudit/agentaudit/internal/collector/coordinator"
	"github.com/agentaudit/agentaudit/internal/pipeline/policy"
	"github.com/agentaudit/agentaudit/processor/policyprocessor/internal/metadata"
)

// NewFactory returns the factory of the "policy" processor.
func NewFactory() processor.Factory {
	return processor.NewFactory(metadata.Type, createDefaultConfig,
		processor.WithLogs(createLogs, metadata.LogsStability))
}

func createDefaultConfig() component.Config {
	return &Config{policy.Config{ProtectAudit: true}}
}

func createLogs(ctx context.Context, set processor.Settings, cfg component.Config, next consumer.Logs) (processor.Logs, error) {
	rules, err := cfg.(*Config).compile()
	if err != nil {
		return nil, err
	}
	p := &policyProcessor{rules: rules}
	return processorhelper.NewLogs(ctx, set, cfg, next, p.processLogs, processorhelper.WithStart(requireExtension))
}

func requireExtension(_ context.Context, host component.Host) error {
	_, err := coordinator.Get(host)
	return err
}
