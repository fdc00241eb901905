// Package gatewaylogreceiver receives gateways' access logs: pushed over HTTP, tailed
// from files, or streamed by Envoy's access log service.
package gatewaylogreceiver

import (
	"context"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/config/configgrpc"
	"go.opentelemetry.io/collector/config/configoptional"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/receiver"

	"github.com/agentaudit/agentaudit/internal/collector/filetail"
	"github.com/agentaudit/agentaudit/internal/collector/server"
	"github.com/agentaudit/agentaudit/internal/format/framing"
	"github.com/agentaudit/agentaudit/internal/schema"
	"github.com/agentaudit/agentaudit/receiver/gatewaylogreceiver/internal/metadata"
)

// NewFactory returns the factory of the "gateway_log" receiver.
func NewFactory() receiver.Factory {
	return receiver.NewFactory(metadata.Type, createDefaultConfig, receiver.WithLogs(createLogs, metadata.LogsStability))
}

func createDefaultConfig() component.Config {
	als := configgrpc.NewDefaultServerConfig()
	als.NetAddr.Endpoint = "localhost:4383"
	als.MaxRecvMsgSizeMiB = framing.MaxSize >> 20
	return &Config{Config: filetail.DefaultConfig("localhost:4381"), EnvoyALS: configoptional.Default(als)}
}

func createLogs(_ context.Context, set receiver.Settings, cfg component.Config, next consumer.Logs) (receiver.Logs, error) {
	pipeline, err := server.NewPipeline(set, next)
	c := cfg.(*Config)
	return &gatewayReceiver{Config: c, settings: set, pipeline: pipeline, feed: filetail.New(&c.Config, schema.Gateway, set, pipeline)}, err
}
