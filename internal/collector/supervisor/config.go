package supervisor

import (
	"context"
	"errors"
	"fmt"

	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/otelcol"
	"go.uber.org/zap"
)

// A snapshot is a resolved configuration. It can be started again after the files
// that it came from have changed.
type snapshot struct {
	conf *confmap.Conf
	// settings resolve to conf.
	settings otelcol.CollectorSettings
}

// resolveConfig reads and merges the files, expands variables and runs the converters.
func resolveConfig(ctx context.Context, set otelcol.CollectorSettings, logger *zap.Logger) (*snapshot, error) {
	sources := set.ConfigProviderSettings.ResolverSettings
	sources.ProviderSettings.Logger, sources.ConverterSettings.Logger = logger, logger
	resolver, err := confmap.NewResolver(sources)
	if err != nil {
		return nil, err
	}
	conf, err := resolver.Resolve(ctx)
	if err = errors.Join(err, resolver.Shutdown(ctx)); err != nil {
		return nil, fmt.Errorf("cannot resolve the configuration: %w", err)
	}
	s := &snapshot{conf, set}
	// Converters run after expansion, so no "$" is expanded twice.
	replay := &s.settings.ConfigProviderSettings.ResolverSettings
	replay.URIs = []string{"yaml:{}"}
	replay.ConverterFactories = []confmap.ConverterFactory{
		confmap.NewConverterFactory(func(confmap.ConverterSettings) confmap.Converter { return s }),
	}
	return s, nil
}

// Convert implements confmap.Converter.
func (s *snapshot) Convert(_ context.Context, empty *confmap.Conf) error { return empty.Merge(s.conf) }

// decode returns a new copy on each call, since components may modify theirs.
func (s *snapshot) decode(ctx context.Context) (*otelcol.Config, otelcol.Factories, error) {
	factories, err := s.settings.Factories()
	if err != nil {
		return nil, factories, err
	}
	provider, err := otelcol.NewConfigProvider(s.settings.ConfigProviderSettings)
	if err != nil {
		return nil, factories, err
	}
	config, err := provider.Get(ctx, factories)
	if err = errors.Join(err, provider.Shutdown(ctx)); err != nil {
		return nil, factories, err
	}
	if err := confmap.Validate(config); err != nil {
		return nil, factories, fmt.Errorf("invalid configuration: %w", err)
	}
	return config, factories, nil
}
