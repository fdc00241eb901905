// Package agentauditextension checks the configuration, and owns the state that the other components share.
package agentauditextension

import (
	"context"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/extension"

	"github.com/agentaudit/agentaudit/extension/agentauditextension/internal/metadata"
)

// Config is empty: the extension has no settings.
type Config struct{}

// NewFactory returns the factory of the "agentaudit" extension.
func NewFactory() extension.Factory {
	return extension.NewFactory(metadata.Type, createDefaultConfig, createExtension, metadata.ExtensionStability)
}

func createDefaultConfig() component.Config { return &Config{} }

func createExtension(context.Context, extension.Settings, component.Config) (extension.Extension, error) {
	return new(auditExtension), nil
}
