// Package supervisor runs the collector, and reloads its configuration on SIGHUP.
//
// It replaces otelcol's Collector.Run, which stops the pipelines before it reads the
// new configuration and exits if that fails. Hooks fail closed, so a typo would
// block every agent.
package supervisor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"go.opentelemetry.io/collector/otelcol"
	"go.uber.org/zap"

	"github.com/agentaudit/agentaudit/internal/collector/supervisor/sighup"
)

// minUptime is how long pipelines run before the next reload, so that hooks are
// served between repeated reloads.
const minUptime = 500 * time.Millisecond

// NewCommand is otelcol.NewCommand, with the same flags and subcommands.
func NewCommand(set otelcol.CollectorSettings) *cobra.Command {
	cmd := otelcol.NewCommand(set)
	configs, overrides := recordFlag(cmd, "config"), recordFlag(cmd, "set")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		resolver := &set.ConfigProviderSettings.ResolverSettings
		resolver.URIs, resolver.DefaultScheme = configs.values, "env"
		for _, override := range overrides.values {
			key, value, _ := strings.Cut(override, "=")
			resolver.URIs = append(resolver.URIs, "yaml:"+strings.TrimSpace(strings.ReplaceAll(key, ".", "::"))+": "+strings.TrimSpace(value))
		}
		if len(resolver.URIs) == 0 {
			return errors.New("at least one --config flag is required")
		}
		return runCollector(cmd.Context(), set)
	}
	return cmd
}

// A recordedFlag records the values of a flag, which otelcol does not export.
type recordedFlag struct {
	pflag.Value
	values []string
}

func recordFlag(cmd *cobra.Command, name string) *recordedFlag {
	flag := cmd.Flags().Lookup(name)
	recorded := &recordedFlag{Value: flag.Value}
	flag.Value = recorded
	return recorded
}

func (f *recordedFlag) Set(value string) error {
	f.values = append(f.values, value)
	return f.Value.Set(value)
}

func runCollector(ctx context.Context, set otelcol.CollectorSettings) error {
	terminate := make(chan os.Signal, 1)
	signal.Notify(terminate, os.Interrupt, syscall.SIGTERM)
	defer signal.Stop(terminate)

	config, err := resolveConfig(ctx, set, newStartupLogger())
	if err != nil {
		return err
	}
	running, err := startInstance(ctx, config)
	for err == nil {
		select {
		case received := <-terminate:
			running.Logger().Info("Received signal from OS", zap.Stringer("signal", received))
			return running.Shutdown(ctx)
		case fatal := <-running.fatalErrors:
			running.Logger().Error("Asynchronous error received, terminating process", zap.Error(fatal))
			return errors.Join(fatal, running.Shutdown(ctx))
		case <-sighup.Signals:
			time.Sleep(minUptime - time.Since(running.startTime))
			if len(terminate) == 0 {
				running, err = reloadConfig(ctx, set, running)
			}
		}
	}
	return err
}

// reloadConfig returns the instance that runs afterwards. It fails only if neither
// the new configuration nor the previous one starts.
func reloadConfig(ctx context.Context, set otelcol.CollectorSettings, running *instance) (*instance, error) {
	const failureMessage = "Reload failed; the previous configuration stays in effect"
	running.Logger().Info("Reloading the configuration")
	config, err := resolveConfig(ctx, set, running.Logger())
	if err == nil {
		err = config.validate(ctx)
	}
	if err != nil {
		running.Logger().Error(failureMessage, zap.Error(err))
		return running, nil
	}

	if err := running.Shutdown(ctx); err != nil {
		running.Logger().Warn("The previous pipelines did not shut down cleanly", zap.Error(err))
	}
	next, err := startInstance(ctx, config)
	if err == nil {
		next.Logger().Info("Reloaded the configuration")
		return next, nil
	}
	// Some failures, such as a port in use, occur only after the old pipelines are stopped.
	previous, rollbackErr := startInstance(ctx, running.config)
	if rollbackErr != nil {
		return nil, fmt.Errorf("the new configuration does not start: %w\nthe previous configuration does not start either: %w", err, rollbackErr)
	}
	previous.Logger().Error(failureMessage, zap.Error(err))
	return previous, nil
}
