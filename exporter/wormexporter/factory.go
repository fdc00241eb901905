// Package wormexporter writes sealed segments to a write-once store.
// It has no queue: success means that the segment is stored, and the caller retries.
package wormexporter

import (
	"context"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/exporter"
	"go.opentelemetry.io/collector/exporter/exporterhelper"

	"github.com/agentaudit/agentaudit/exporter/wormexporter/internal/metadata"
)

// NewFactory returns the factory of the worm exporter.
func NewFactory() exporter.Factory {
	return exporter.NewFactory(metadata.Type, createDefaultConfig,
		exporter.WithLogs(createLogs, metadata.LogsStability))
}

func createDefaultConfig() component.Config {
	return &Config{}
}

func createLogs(ctx context.Context, set exporter.Settings, cfg component.Config) (exporter.Logs, error) {
	w := &writer{config: cfg.(*Config), logger: set.Logger}
	return exporterhelper.NewLogs(ctx, set, cfg, w.consume,
		exporterhelper.WithStart(w.start),
		// The store has its own timeouts, which are long enough for a slow link.
		exporterhelper.WithTimeout(exporterhelper.TimeoutConfig{}))
}
