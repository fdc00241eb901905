package policyprocessor

import (
	"context"

	"go.opentelemetry.io/collector/pdata/plog"

	"github.com/agentaudit/agentaudit/internal/pipeline"
	"github.com/agentaudit/agentaudit/internal/pipeline/policy"
)

type policyProcessor struct {
	rules *policy.Policy
}

func (p *policyProcessor) processLogs(ctx context.Context, logs plog.Logs) (plog.Logs, error) {
	// The receiver responds only if the next consumer commits.
	if request := pipeline.GetDecisionRequest(ctx); request != nil {
		p.rules.Decide(ctx, request, logs)
	}
	return logs, nil
}
