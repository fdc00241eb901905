// Package wormreceiver polls a store and emits its verified records into a separate
// pipeline, so that a SIEM outage does not block recording.
package wormreceiver

import (
	"context"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/receiver"
	"go.opentelemetry.io/collector/receiver/receiverhelper"

	"github.com/agentaudit/agentaudit/receiver/wormreceiver/internal/metadata"
)

// NewFactory returns the factory of the worm receiver.
func NewFactory() receiver.Factory {
	return receiver.NewFactory(metadata.Type, createDefaultConfig,
		receiver.WithLogs(createLogs, metadata.LogsStability))
}

func createDefaultConfig() component.Config {
	return &Config{PollInterval: 5 * time.Second}
}

func createLogs(_ context.Context, set receiver.Settings, cfg component.Config, next consumer.Logs) (receiver.Logs, error) {
	report, err := receiverhelper.NewObsReport(receiverhelper.ObsReportSettings{ReceiverID: set.ID, LongLivedCtx: true, ReceiverCreateSettings: set})
	if err != nil {
		return nil, err
	}
	config := cfg.(*Config)
	return &wormReceiver{Config: config, id: set.ID, sink: &sink{next: next, report: report, log: set.Logger, pause: config.PollInterval}}, nil
}
