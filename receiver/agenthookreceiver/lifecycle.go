package agenthookreceiver

import (
	"context"
	"errors"
	"time"

	"go.opentelemetry.io/collector/component"

	"github.com/agentaudit/agentaudit/internal/collector/coordinator"
	"github.com/agentaudit/agentaudit/internal/collector/server"
	"github.com/agentaudit/agentaudit/internal/platform/statedir"
)

func (h *hookReceiver) Start(ctx context.Context, host component.Host) error {
	shared, err := coordinator.Get(host)
	if err != nil {
		return err
	}
	h.pipeline.Fields = shared.Config.GetClaimsFields(h.settings.ID)
	shared.AfterShutdown(h.closeListeners)
	if h.HTTP.HasValue() {
		if h.network, err = server.ListenHTTP(ctx, h.HTTP.Get(), host, h.settings.TelemetrySettings, h.route); err != nil {
			return err
		}
	}
	if !h.Socket.Enabled {
		return nil
	}
	path, err := statedir.ResolvePath(h.Socket.Path, statedir.Socket)
	if err != nil {
		return err
	}
	if h.socket, err = server.ListenSocket(path, h.Socket.Shared, host, h.route); err != nil {
		return err
	}
	h.stopDrain, err = drainSpool(path, h.settings.Logger)
	return err
}

// Shutdown leaves the listeners open, so that hooks are served while other receivers stop.
func (h *hookReceiver) Shutdown(context.Context) error {
	if h.stopDrain != nil {
		h.stopDrain()
		h.stopDrain = nil
	}
	return nil
}

// closeListeners runs once the journal is closed, so it waits only for responses
// to be written: an upload that is still in flight cannot be committed.
func (h *hookReceiver) closeListeners(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 500*time.Millisecond)
	defer cancel()
	return errors.Join(h.socket.Shutdown(ctx), h.network.Shutdown(ctx))
}
