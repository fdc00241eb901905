package gatewaylogreceiver

import (
	"context"

	"go.opentelemetry.io/collector/component"

	"github.com/agentaudit/agentaudit/internal/collector/coordinator"
)

func (g *gatewayReceiver) Start(ctx context.Context, host component.Host) (err error) {
	shared, err := coordinator.Get(host)
	if err != nil {
		return err
	}
	g.pipeline.Fields = shared.Config.GetClaimsFields(g.settings.ID)
	if g.EnvoyALS.HasValue() {
		if g.als, err = g.listenALS(ctx, host); err != nil {
			return err
		}
	}
	return g.feed.Start(ctx, host)
}

func (g *gatewayReceiver) Shutdown(ctx context.Context) error {
	if g.als != nil {
		g.als.stop()
		g.als = nil
	}
	return g.feed.Shutdown(ctx)
}
