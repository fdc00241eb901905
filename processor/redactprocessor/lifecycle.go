package redactprocessor

import (
	"github.com/agentaudit/agentaudit/internal/collector/coordinator"
	"github.com/agentaudit/agentaudit/internal/pipeline/redact"
)

func (p *redactProcessor) start(*coordinator.Coordinator) error {
	key, err := coordinator.LoadDigestKey(p.DigestKey)
	if err != nil {
		return err
	}
	p.redactor = redact.New(key, p.MaxContent, p.Attributes, p.Programs)
	return nil
}
