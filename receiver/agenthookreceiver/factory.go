// Package agenthookreceiver receives agents' hook payloads and responds once they are
// committed. Its socket also receives the files of `agentaudit import`.
package agenthookreceiver

import (
	"context"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/config/configoptional"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/receiver"

	"github.com/agentaudit/agentaudit/internal/collector/server"
	"github.com/agentaudit/agentaudit/receiver/agenthookreceiver/internal/metadata"
)

// NewFactory returns the factory of the "agent_hook" receiver.
func NewFactory() receiver.Factory {
	return receiver.NewFactory(metadata.Type, createDefaultConfig, receiver.WithLogs(createLogs, metadata.LogsStability))
}

func createDefaultConfig() component.Config {
	return &Config{Socket: SocketConfig{Enabled: true}, HTTP: configoptional.Default(server.DefaultHTTP("localhost:4380"))}
}

func createLogs(_ context.Context, set receiver.Settings, cfg component.Config, next consumer.Logs) (receiver.Logs, error) {
	pipeline, err := server.NewPipeline(set, next)
	return &hookReceiver{Config: cfg.(*Config), settings: set, pipeline: pipeline}, err
}
