//go:build !windows

// Command otelcol-agentaudit is an OpenTelemetry Collector that keeps evidence of what AI agents do.
package main

import (
	"go.opentelemetry.io/collector/otelcol"

	"github.com/agentaudit/agentaudit/internal/collector/supervisor"
)

// run replaces the one in ocb's main_others.go, which `make generate` deletes.
// Windows has no SIGHUP, and keeps the generated one.
func run(set otelcol.CollectorSettings) error {
	return supervisor.NewCommand(set).Execute()
}
