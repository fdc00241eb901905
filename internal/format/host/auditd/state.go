package auditd

import (
	"strings"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

const (
	// maxCacheEntries limits each cache, and maxPathBytes the path in an entry.
	maxCacheEntries = 4096
	maxPathBytes    = 4096
	// maxPartialEvents limits the number of buffered incomplete events, and maxPartialEventBytes the size of each.
	maxPartialEvents     = 32
	maxPartialEventBytes = 256 << 10
)

// decoderState caches data from a stream's earlier events for decoding later ones. Eviction is always safe:
// the path is then marked as unresolved.
type decoderState struct {
	processes   *simplelru.LRU[processKey, *process]
	descriptors *simplelru.LRU[descriptorKey, cachedFile]
	directories *simplelru.LRU[directoryKey, cachedFile]
	// descriptorLookups caches the results for recent events, so that a retried commit resolves the same paths.
	descriptorLookups *simplelru.LRU[descriptorLookupKey, cachedFile]
	partialEvents     *simplelru.LRU[eventKey, partialEvent]
	lastTableID       uint64
	// generation invalidates every cachedFile that has an earlier generation.
	generation uint64
}

type partialEvent struct {
	text string
	// hasNewFields is true if text has data that the event's first record lacked.
	hasNewFields bool
}

type processKey struct {
	node string
	pid  int64
}

type process struct {
	// tableID identifies the descriptor table. Changing it invalidates all of the process's descriptors.
	tableID uint64
	parent  int64
	// lastEventTime is zero before the process's first event.
	lastEventTime time.Time
	// cloned is set where clone3 returned its id.
	cloned *clone
}

type descriptorKey struct {
	tableID uint64
	fd      int64
}

type descriptorLookupKey struct {
	processKey
	serial, millis, fd int64
}

type directoryKey struct {
	node string
	inode
}

type cachedFile struct {
	path       string
	inode      inode
	inferred   bool
	generation uint64
}

func newLRU[K comparable, V any](size int) *simplelru.LRU[K, V] {
	t, _ := simplelru.NewLRU[K, V](size, nil) // Only a size below 1 is an error.
	return t
}

func (s *decoderState) initCaches() {
	if s.processes == nil {
		s.processes = newLRU[processKey, *process](maxCacheEntries)
		s.descriptors = newLRU[descriptorKey, cachedFile](maxCacheEntries)
		s.directories = newLRU[directoryKey, cachedFile](maxCacheEntries)
		s.descriptorLookups = newLRU[descriptorLookupKey, cachedFile](maxCacheEntries)
		s.partialEvents = newLRU[eventKey, partialEvent](maxPartialEvents)
	}
}

func (s *decoderState) invalidateFiles() { s.generation++ }

func (s *decoderState) allocateTableID() uint64 {
	s.lastTableID++
	return s.lastTableID
}

func (s *decoderState) getProcess(node string, pid int64) *process {
	p, ok := s.processes.Get(processKey{node, pid})
	if !ok {
		p = &process{tableID: s.allocateTableID()}
		s.processes.Add(processKey{cloneName(node), pid}, p)
	}
	return p
}

// cloneName copies at most 255 bytes of name, so that a cache entry does not retain the input buffer.
func cloneName(name string) string { return strings.Clone(name[:min(len(name), 255)]) }

// mergePartialEvent returns the complete event if e is the remainder of one that was split by a log rotation
// or the end of a request. The first part has already been recorded.
func (s *decoderState) mergePartialEvent(e *event, text string) *event {
	partial := partialEvent{text: text}
	if e.call == "" {
		previous, ok := s.partialEvents.Get(e.eventKey)
		if !ok {
			return e
		}
		// A remainder of only PROCTITLE adds nothing to the first record.
		partial = partialEvent{previous.text + "\n" + text, previous.hasNewFields || e.message.kind != "PROCTITLE"}
	}
	switch {
	case !e.ended && len(partial.text) <= maxPartialEventBytes:
		s.partialEvents.Add(eventKey{cloneName(e.node), cloneName(e.id)}, partialEvent{strings.Clone(partial.text), partial.hasNewFields})
	case e.ended && partial.hasNewFields:
		if complete, err := parseEvent(partial.text); err == nil {
			return complete
		}
	}
	return e
}
