// Package guardconverter adds the agentaudit extension to each configuration. It also
// runs the extension's checks, since `validate` and the check before a reload create no extensions.
package guardconverter

import (
	"context"

	"go.opentelemetry.io/collector/confmap"

	"github.com/agentaudit/agentaudit/internal/collector/configcheck"
	"github.com/agentaudit/agentaudit/internal/collector/coordinator"
)

// NewFactory returns the converter's factory.
func NewFactory() confmap.ConverterFactory {
	return confmap.NewConverterFactory(func(confmap.ConverterSettings) confmap.Converter { return converter{} })
}

type converter struct{}

// Convert implements confmap.Converter.
func (converter) Convert(_ context.Context, conf *confmap.Conf) error {
	config := configcheck.FromSource(conf)
	if err := config.Check(); err != nil {
		return err
	}
	enabled := []any{coordinator.ExtensionID}
	for _, id := range configcheck.ParseList(config.Get("service", "extensions")) {
		if id != coordinator.ExtensionID {
			enabled = append(enabled, id)
		}
	}
	return conf.Merge(confmap.NewFromStringMap(map[string]any{
		"extensions": map[string]any{coordinator.ExtensionID: nil},
		"service":    map[string]any{"extensions": enabled},
	}))
}
