package agent

import (
	"cmp"
	"strings"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/agentaudit/agentaudit/internal/format"
)

// Limits of one sender's cache.
const (
	maxCacheEntries = 4096
	maxCachedLength = 512
	maxSubagents    = 16
)

// A link is the position of a session or subagent in the subagent tree.
type link struct {
	// root is the session of the outermost agent.
	root string
	// id and kind are the innermost subagent's, and subagents names them all.
	id, kind  string
	subagents []string
}

// newChild returns the link of a subagent started under l.
func (l link) newChild(id, kind string) link {
	outer := l.subagents[:min(len(l.subagents), maxSubagents-1)]
	return link{root: l.root, id: id, kind: kind, subagents: append([]string{cmp.Or(id, kind)}, outer...)}
}

// A cacheEntry holds values from one payload that later payloads omit.
type cacheEntry struct {
	link link
	text string
}

type cacheKey struct{ agent, namespace, name string }

type sessionCache struct {
	*simplelru.LRU[cacheKey, cacheEntry]
}

func (d *decoder) putCache(namespace, name string, entry cacheEntry) {
	if name == "" || max(len(name), len(entry.text), len(entry.link.root), len(entry.link.id), len(entry.link.kind)) > maxCachedLength {
		return
	}
	// Copies, or the whole payload would stay in memory.
	l := link{root: strings.Clone(entry.link.root), id: strings.Clone(entry.link.id), kind: strings.Clone(entry.link.kind)}
	for _, name := range entry.link.subagents {
		l.subagents = append(l.subagents, strings.Clone(name[:min(len(name), maxCachedLength)]))
	}
	cache, unlock := format.LockState[sessionCache](d.state, "agents")
	defer unlock()
	if cache.LRU == nil {
		cache.LRU, _ = simplelru.NewLRU[cacheKey, cacheEntry](maxCacheEntries, nil) // It fails only on a size of zero.
	}
	cache.Add(cacheKey{d.sender.Name, namespace, strings.Clone(name)}, cacheEntry{l, strings.Clone(entry.text)})
}

func (d *decoder) getCache(namespace, name string) (cacheEntry, bool) {
	cache, unlock := format.LockState[sessionCache](d.state, "agents")
	defer unlock()
	if cache.LRU == nil {
		return cacheEntry{}, false
	}
	return cache.Get(cacheKey{d.sender.Name, namespace, name})
}

// lookupLink returns the cached link of session, or a root link.
func (d *decoder) lookupLink(session string) link {
	if entry, ok := d.getCache("session", session); ok {
		return entry.link
	}
	return link{root: session}
}

// enterSubagent attributes the payload's records to a subagent of parent, and caches the link.
func (d *decoder) enterSubagent(parent link, id, kind string) {
	if id == "" && kind == "" {
		return
	}
	if kind == "" {
		// Some agents give the type only at the start.
		kind = d.lookupLink(id).kind
	}
	d.link = parent.newChild(id, kind)
	d.putCache("session", id, cacheEntry{link: d.link})
}
