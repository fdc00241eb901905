// Package hosteventreceiver receives process, file and network events from the native
// sensor, and from other sensors' logs, tailed or pushed.
package hosteventreceiver

import (
	"context"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/config/configoptional"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/receiver"

	"github.com/agentaudit/agentaudit/internal/collector/filetail"
	"github.com/agentaudit/agentaudit/internal/collector/server"
	"github.com/agentaudit/agentaudit/internal/schema"
	"github.com/agentaudit/agentaudit/internal/sensor"
	"github.com/agentaudit/agentaudit/receiver/hosteventreceiver/internal/metadata"
)

// NewFactory returns the factory of the "host_event" receiver.
func NewFactory() receiver.Factory {
	return receiver.NewFactory(metadata.Type, createDefaultConfig, receiver.WithLogs(createLogs, metadata.LogsStability))
}

func createDefaultConfig() component.Config {
	return &Config{Config: filetail.DefaultConfig("localhost:4382"), Sensor: configoptional.Default(sensor.DefaultConfig())}
}

func createLogs(_ context.Context, set receiver.Settings, cfg component.Config, next consumer.Logs) (receiver.Logs, error) {
	pipeline, err := server.NewPipeline(set, next)
	if err != nil {
		return nil, err
	}
	h := &hostReceiver{Config: cfg.(*Config), log: set.Logger}
	h.feed = filetail.New(&h.Config.Config, schema.Host, set, pipeline)
	return h, nil
}
