//go:build real

package fleet

import (
	"io"
	"net"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// A loadBalancer forwards connections to its backends, and can simulate a network partition.
type loadBalancer struct {
	net.Listener

	mu       sync.Mutex
	backends []string
	turn     int
	cut      bool
	open     []net.Conn
}

func newLoadBalancer(t *testing.T, backends ...string) *loadBalancer {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	l := &loadBalancer{Listener: listener, backends: backends}
	t.Cleanup(func() {
		l.Close()
		l.setPartitioned(true)
	})
	go func() {
		for {
			client, err := l.Accept()
			if err != nil {
				return
			}
			l.connect(client)
		}
	}()
	return l
}

func (l *loadBalancer) connect(client net.Conn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for range l.backends {
		if l.turn++; l.cut {
			break
		}
		if backend, err := net.Dial("tcp", l.backends[l.turn%len(l.backends)]); err == nil {
			l.open = append(l.open, client, backend)
			go relay(client, backend)
			go relay(backend, client)
			return
		}
	}
	client.Close()
}

func relay(to, from net.Conn) {
	_, _ = io.Copy(to, from)
	to.Close()
}

func (l *loadBalancer) setPartitioned(cut bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.cut = cut; cut {
		for _, conn := range l.open {
			conn.Close()
		}
		l.open = nil
	}
}
