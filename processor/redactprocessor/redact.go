package redactprocessor

import (
	"context"

	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/plog"

	"github.com/agentaudit/agentaudit/internal/pipeline"
	"github.com/agentaudit/agentaudit/internal/pipeline/condition"
	"github.com/agentaudit/agentaudit/internal/pipeline/redact"
	"github.com/agentaudit/agentaudit/internal/record"
)

type redactProcessor struct {
	*Config
	conditions []condition.Condition
	redactor   *redact.Redactor
	next       consumer.Logs
}

func (p *redactProcessor) consume(ctx context.Context, logs plog.Logs) error {
	pipeline.GetOrder(ctx).EnterStage(pipeline.Redacting)
	for list := range record.Lists(logs) {
		if err := pipeline.SplitWork(ctx, list.Len(), func(from, to int) (err error) {
			redactor := *p.redactor
			for i := from; i < to && err == nil; i++ {
				r := record.Record{LogRecord: list.At(i)}
				err = redactor.RedactRecord(r, p.listOptedInClaims(ctx, r))
			}
			return err
		}); err != nil {
			return err
		}
	}
	return p.next.ConsumeLogs(redact.MarkRedacted(ctx, logs), logs)
}

// listOptedInClaims returns the content that stays in r. A condition with an error keeps none.
func (p *redactProcessor) listOptedInClaims(ctx context.Context, r record.Record) (names []string) {
	if len(p.conditions) == 0 {
		return nil
	}
	subject := condition.NewSubject(r)
	defer subject.Close()
	for i, when := range p.conditions {
		if isMatch, err := when.Evaluate(ctx, subject); isMatch && err == nil {
			names = append(names, p.Content[i].Claims...)
		}
	}
	return names
}
