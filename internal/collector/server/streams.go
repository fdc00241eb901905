package server

import (
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/agentaudit/agentaudit/internal/format"
)

// maxSenders is the size of the LRU cache in Streams.
const maxSenders = 1024

// Streams isolates decoder state by sender name. The zero value is ready to use.
type Streams struct {
	mu       sync.Mutex
	bySender *simplelru.LRU[string, *format.State]
}

// Get returns a sender's decoder state.
func (s *Streams) Get(sender string) *format.State {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.bySender == nil {
		s.bySender, _ = simplelru.NewLRU[string, *format.State](maxSenders, nil) // It only rejects a size below 1.
	}
	stream, ok := s.bySender.Get(sender)
	if !ok {
		stream = new(format.State)
		s.bySender.Add(sender, stream)
	}
	return stream
}
