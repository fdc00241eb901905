package admission

import (
	"container/list"
	"context"
	"net"
	"net/http"
	"sync"

	"github.com/agentaudit/agentaudit/internal/collector/clientauth"
)

// maxConnections bounds a listener's descriptors, and the memory that no pool accounts for.
const maxConnections = 1024

// A connectionLimiter enforces maxConnections by closing the least recently used connection of the peer that has
// the most.
type connectionLimiter struct {
	mu sync.Mutex
	// byPeer has each peer's connections, least recently used first.
	byPeer  map[string]*list.List
	entries map[net.Conn]connectionEntry
}

type connectionEntry struct {
	peer    string
	element *list.Element
}

// getPeerKey names a caller before authentication: by its user id, or else its IP address.
func getPeerKey(ctx context.Context, address string) string {
	if peer, _ := clientauth.GetPeer(ctx); peer != nil {
		return "uid " + peer.UID
	}
	host, _, _ := net.SplitHostPort(address) // Callers without either share one key.
	return "address " + host
}

func newConnectionLimiter() *connectionLimiter {
	return &connectionLimiter{byPeer: map[string]*list.List{}, entries: map[net.Conn]connectionEntry{}}
}

// LimitServer bounds the server's connections, and tracks its requests so that stalled ones can be ended.
func LimitServer(server *http.Server) {
	server.Handler = trackTransfers(server.Handler)
	limiter := newConnectionLimiter()
	connContext := server.ConnContext
	server.ConnContext = func(ctx context.Context, conn net.Conn) context.Context {
		if connContext != nil {
			ctx = connContext(ctx, conn)
		}
		if evicted := limiter.add(conn, getPeerKey(ctx, conn.RemoteAddr().String())); evicted != nil {
			go evicted.Close() // Closing a TLS connection can block.
		}
		return ctx
	}
	server.ConnState = limiter.updateState
}

func (l *connectionLimiter) add(conn net.Conn, peer string) (evicted net.Conn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.byPeer[peer] == nil {
		l.byPeer[peer] = list.New()
	}
	largest := l.byPeer[peer]
	l.entries[conn] = connectionEntry{peer, largest.PushBack(conn)}
	if len(l.entries) <= maxConnections {
		return nil
	}
	for _, connections := range l.byPeer {
		if connections.Len() > largest.Len() {
			largest = connections
		}
	}
	evicted = largest.Front().Value.(net.Conn)
	l.remove(evicted)
	return evicted
}

func (l *connectionLimiter) updateState(conn net.Conn, state http.ConnState) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch entry, tracked := l.entries[conn]; {
	case !tracked:
	case state == http.StateClosed || state == http.StateHijacked:
		l.remove(conn)
	default:
		l.byPeer[entry.peer].MoveToBack(entry.element)
	}
}

func (l *connectionLimiter) remove(conn net.Conn) {
	entry := l.entries[conn]
	delete(l.entries, conn)
	connections := l.byPeer[entry.peer]
	if connections.Remove(entry.element); connections.Len() == 0 {
		delete(l.byPeer, entry.peer)
	}
}
