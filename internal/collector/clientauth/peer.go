package clientauth

import (
	"context"
	"net"
	"os/user"
	"sync"
	"time"

	"github.com/agentaudit/agentaudit/internal/pipeline"
)

type peerKey struct{}

// WithPeer returns a context that carries the peer of a Unix socket connection.
func WithPeer(ctx context.Context, conn net.Conn) context.Context {
	var peer *pipeline.Peer
	if raw, err := conn.(*net.UnixConn).SyscallConn(); err == nil {
		// An unidentified caller is recorded without a sender.
		_ = raw.Control(func(fd uintptr) { peer = readCredentials(int(fd)) })
	}
	return context.WithValue(ctx, peerKey{}, peer)
}

// GetPeer returns the peer in ctx, which is nil if the kernel did not identify it.
func GetPeer(ctx context.Context) (peer *pipeline.Peer, isSocket bool) {
	peer, isSocket = ctx.Value(peerKey{}).(*pipeline.Peer)
	return peer, isSocket
}

type cachedUser struct {
	name   string
	expiry time.Time
}

var userCache sync.Map

// LookupUserName returns the name of uid. It is cached only briefly, since a uid can be reassigned.
func LookupUserName(uid string) string {
	now := time.Now()
	if cached, ok := userCache.Load(uid); ok && now.Before(cached.(cachedUser).expiry) {
		return cached.(cachedUser).name
	}
	name := "uid:" + uid
	if u, err := user.LookupId(uid); err == nil {
		name = u.Username
	}
	userCache.Store(uid, cachedUser{name, now.Add(10 * time.Second)})
	return name
}
