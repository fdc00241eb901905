package correlateprocessor

import (
	"context"

	"github.com/agentaudit/agentaudit/internal/collector/coordinator"
)

// start forwards released records asynchronously, so that the hook call that released them does not wait.
func (p *correlateProcessor) start(shared *coordinator.Coordinator) error {
	p.correlator.AgentEvents = &shared.AgentEvents
	p.running.Go(func() {
		for stopping := false; !stopping; {
			select {
			case <-p.correlator.AgentDiscovered:
			case <-p.stopContext.Done():
				stopping = true
			}
			for _, batch := range p.correlator.Release() {
				p.commitReleased(batch)
			}
		}
	})
	return nil
}

func (p *correlateProcessor) shutdown(context.Context) error {
	p.stop()
	p.running.Wait()
	return nil
}
