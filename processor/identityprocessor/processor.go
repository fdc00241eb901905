package identityprocessor

import (
	"context"
	"errors"

	"go.opentelemetry.io/collector/client"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/plog"

	"github.com/agentaudit/agentaudit/internal/pipeline"
	"github.com/agentaudit/agentaudit/internal/pipeline/identity"
	"github.com/agentaudit/agentaudit/internal/record/jsonvalue"
	"github.com/agentaudit/agentaudit/internal/schema"
)

type identityProcessor struct {
	tracker *identity.Tracker
	next    consumer.Logs
}

func (p *identityProcessor) consume(ctx context.Context, logs plog.Logs) error {
	origin, ok := pipeline.GetOrigin(ctx)
	if !ok {
		return errors.New("identity must come after the claims processor")
	}
	tracker := p.tracker
	if state := pipeline.GetImportState(ctx); state != nil {
		// An imported file's sessions are isolated from live sessions.
		stored, _ := state.LoadOrStore(p, &identity.Tracker{Agents: tracker.Agents})
		tracker = stored.(*identity.Tracker)
	}
	undo := tracker.Identify(logs, &origin, getCaller(ctx, tracker.Agents))
	err := p.next.ConsumeLogs(ctx, logs)
	if err != nil {
		pipeline.GetOrder(ctx).Rollback(undo)
	}
	return err
}

// getCaller reads the token that the oidc extension verified, if there was one.
func getCaller(ctx context.Context, agents []string) *identity.Who {
	auth := client.FromContext(ctx).Auth
	if auth == nil || auth.GetAttribute("claims.iss") == nil {
		return nil
	}
	token := pcommon.NewValueMap()
	for _, name := range schema.TokenClaims {
		// Decoded JSON holds no type that this could reject.
		_ = token.Map().PutEmpty(name).FromRaw(auth.GetAttribute("claims." + name))
	}
	who := identity.FromToken(jsonvalue.Of(token), schema.AssuranceToken, agents)
	// The extension's username_claim chooses what users are called.
	if name, _ := auth.GetAttribute("subject").(string); name != "" && who.OnBehalfOf != "" {
		who.OnBehalfOf = name
	}
	return &who
}
