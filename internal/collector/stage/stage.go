// Package stage builds a processor from functions. Unlike with processorhelper, the
// consume function calls the next consumer itself, so it can extend the context and
// observe whether the batch was committed.
package stage

import (
	"context"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/processor"

	"github.com/agentaudit/agentaudit/internal/collector/coordinator"
)

// Stage is a logs processor that modifies its batches in place.
type Stage struct {
	// OnStart is optional.
	OnStart func(*coordinator.Coordinator) error
	component.ShutdownFunc
	consumer.ConsumeLogsFunc
}

var _ processor.Logs = Stage{}

// Start fails if the agentaudit extension is not running.
func (s Stage) Start(_ context.Context, host component.Host) error {
	shared, err := coordinator.Get(host)
	if err != nil || s.OnStart == nil {
		return err
	}
	return s.OnStart(shared)
}

// Capabilities implements processor.Logs.
func (Stage) Capabilities() consumer.Capabilities { return consumer.Capabilities{MutatesData: true} }
