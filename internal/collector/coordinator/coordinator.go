// Package coordinator is the state that the components of one running configuration
// share. The agentaudit extension owns it, and components get it in Start.
package coordinator

import (
	"context"
	"errors"
	"fmt"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/extension/extensioncapabilities"

	"github.com/agentaudit/agentaudit/internal/collector/configcheck"
	"github.com/agentaudit/agentaudit/internal/pipeline/correlate"
)

// ExtensionID is the extension's id in a configuration.
const ExtensionID = "agentaudit"

// A Coordinator also runs callbacks outside the Collector's order, which starts receivers
// last and stops them first. Hooks fail closed, so each wait for the store must happen
// while the hook socket is open. Callbacks run in the order of registration.
type Coordinator struct {
	// Config is the effective configuration, which has passed the checks.
	Config configcheck.Config
	// StartSettings are the settings that start records list in plaintext, by component id.
	StartSettings map[string]map[string][]string
	// AgentEvents connects the correlate processor to the host_event receivers.
	AgentEvents correlate.AgentEvents

	afterStart     []func() error
	beforeShutdown []func()
	afterShutdown  []func(context.Context) error
	ready          bool
}

var _ extensioncapabilities.PipelineWatcher = (*Coordinator)(nil)

// Get returns the Coordinator of host's agentaudit extension.
func Get(host component.Host) (*Coordinator, error) {
	if owner, ok := host.GetExtensions()[component.MustNewID(ExtensionID)].(interface{ getCoordinator() *Coordinator }); ok {
		return owner.getCoordinator(), nil
	}
	return nil, fmt.Errorf("the %s extension is not running: add extension/agentauditextension to the ocb manifest, "+
		"and list %[1]s in extensions and service::extensions", ExtensionID)
}

// getCoordinator is promoted to the extension, which embeds a Coordinator.
func (c *Coordinator) getCoordinator() *Coordinator { return c }

// AfterStart runs callback once all receivers have started. An error fails the start.
func (c *Coordinator) AfterStart(callback func() error) {
	c.afterStart = append(c.afterStart, callback)
}

// BeforeShutdown runs callback before any receiver stops, unless the start failed.
func (c *Coordinator) BeforeShutdown(callback func()) {
	c.beforeShutdown = append(c.beforeShutdown, callback)
}

// AfterShutdown runs callback once all pipelines have stopped.
func (c *Coordinator) AfterShutdown(callback func(context.Context) error) {
	c.afterShutdown = append(c.afterShutdown, callback)
}

// Ready implements extensioncapabilities.PipelineWatcher.
func (c *Coordinator) Ready() error {
	for _, callback := range c.afterStart {
		if err := callback(); err != nil {
			return err
		}
	}
	c.ready = true
	return nil
}

// NotReady implements extensioncapabilities.PipelineWatcher.
func (c *Coordinator) NotReady() error {
	if c.ready {
		for _, callback := range c.beforeShutdown {
			callback()
		}
	}
	return nil
}

// Shutdown implements component.Component.
func (c *Coordinator) Shutdown(ctx context.Context) (err error) {
	for _, callback := range c.afterShutdown {
		err = errors.Join(err, callback(ctx))
	}
	c.afterShutdown = nil
	return err
}
