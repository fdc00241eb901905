package correlate

import (
	"sync"

	"github.com/agentaudit/agentaudit/internal/platform/procinfo"
)

// AgentEvents publishes discovered agent processes to host receivers, since the
// Collector has no channel from a processor to a receiver. The zero value is ready to use.
type AgentEvents struct {
	mu          sync.RWMutex
	subscribers map[*func(procinfo.Info)]bool
}

// Subscribe declares a source of host events, which enables the tracking of hook calls.
// callback receives the agent process of a hook call before the response is sent.
func (e *AgentEvents) Subscribe(callback func(agent procinfo.Info)) (unsubscribe func()) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.subscribers == nil {
		e.subscribers = map[*func(procinfo.Info)]bool{}
	}
	e.subscribers[&callback] = true
	return func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		delete(e.subscribers, &callback)
	}
}

func (e *AgentEvents) hasSubscribers() bool {
	e.mu.RLock()
	defer e.mu.RUnlock()
	return len(e.subscribers) > 0
}

func (e *AgentEvents) publish(agent procinfo.Info) {
	e.mu.RLock()
	defer e.mu.RUnlock()
	for callback := range e.subscribers {
		(*callback)(agent)
	}
}
