// Package correlateprocessor attributes host records to an agent's session, user and tool call.
package correlateprocessor

import (
	"context"
	"fmt"
	"os"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/processor"
	"go.uber.org/zap"

	"github.com/agentaudit/agentaudit/internal/collector/stage"
	"github.com/agentaudit/agentaudit/internal/pipeline/correlate"
	"github.com/agentaudit/agentaudit/processor/correlateprocessor/internal/metadata"
)

// NewFactory returns the factory of the "correlate" processor.
func NewFactory() processor.Factory {
	return processor.NewFactory(metadata.Type, createDefaultConfig,
		processor.WithLogs(createLogs, metadata.LogsStability))
}

func createDefaultConfig() component.Config {
	return &Config{correlate.Config{Lookback: 30 * time.Second}}
}

func createLogs(_ context.Context, set processor.Settings, cfg component.Config, next consumer.Logs) (processor.Logs, error) {
	host, err := os.Hostname()
	if err != nil {
		return nil, fmt.Errorf("reading the host name: %w", err)
	}
	p := &correlateProcessor{correlator: correlate.New(cfg.(*Config).Config, host), next: next, log: set.Logger}
	p.stopContext, p.stop = context.WithCancel(context.Background())
	p.correlator.OnUnknownHost = func(other string) {
		set.Logger.Warn("Host events from another machine are not stored, since no local hook can identify its agents: "+
			"set correlate's executables or keep_all, or host_aliases if it is this machine", zap.String("from", other), zap.String("here", host))
	}
	return stage.Stage{OnStart: p.start, ShutdownFunc: p.shutdown, ConsumeLogsFunc: p.consume}, nil
}
