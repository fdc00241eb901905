package admission

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const mebibyte = 1 << 20

// pipeWriter gives a transfer the deadlines of a pipe.
type pipeWriter struct {
	http.ResponseWriter
	conn net.Conn
}

func (w pipeWriter) SetReadDeadline(deadline time.Time) error {
	return w.conn.SetReadDeadline(deadline)
}

// startUpload reserves size bytes for sender, and holds them while a client sends
// bytesPerSecond without end. It counts a revocation in revoked.
func startUpload(t *testing.T, p *pool, sender string, size int64, bytesPerSecond int, revoked *atomic.Int32) {
	server, client := net.Pipe()
	t.Cleanup(func() { client.Close() })
	upload := &transfer{ResponseWriter: pipeWriter{httptest.NewRecorder(), server}, body: server, sender: sender}
	go func() {
		defer server.Close()
		release, err := p.reserve(context.WithValue(t.Context(), transferKey{}, upload), size)
		if err != nil {
			return
		}
		defer release()
		if _, err := io.Copy(io.Discard, upload); err != nil {
			assert.ErrorIs(t, err, errRevoked)
			revoked.Add(1)
		}
	}()
	go func() {
		for bytesPerSecond > 0 {
			select {
			case <-t.Context().Done():
				return
			case <-time.After(time.Second / 10):
				_, _ = client.Write(make([]byte, bytesPerSecond/10)) // A revoked upload takes no more.
			}
		}
	}()
	synctest.Wait()
}

func TestPoolRevokesLeasesForWaiter(t *testing.T) {
	for _, tc := range []struct {
		name                     string
		senderCount, uploadCount int
		size                     int64
		bytesPerSecond           int
		waiter                   string
		waiterSize               int64
		expectedWait             time.Duration
		expectedError            error
	}{
		{"one sender stalls", 1, 100, 4 * mebibyte, 0, "other", 80 << 10, 0, nil},
		{"several senders stall", 4, 100, 4 * mebibyte, 0, "other", 4 * mebibyte, stallTimeout, nil},
		{"a sender stalls its own request", 1, 6, 4 * mebibyte, 0, "0", 4 * mebibyte, stallTimeout, nil},
		{"a sender stalls with the whole pool", 1, 100, 32 * mebibyte, 0, "other", 32 * mebibyte, stallTimeout, nil},
		{"a sender trickles", 1, 1, 32 * mebibyte, 1000, "other", 32 * mebibyte, stallTimeout, nil},
		{"two fast senders exceed their share", 2, 8, 4 * mebibyte, mebibyte, "other", 4 * mebibyte, stallTimeout, nil},
		{"a fast sender keeps its only lease", 1, 1, 32 * mebibyte, 2 * mebibyte, "other", 4 * mebibyte, maxWait, ErrBusy},
	} {
		t.Run(tc.name, func(t *testing.T) {
			p := newPool(32 * mebibyte)
			synctest.Test(t, func(t *testing.T) {
				var revoked atomic.Int32
				for i := range tc.uploadCount {
					startUpload(t, p, fmt.Sprint(i%tc.senderCount), tc.size, tc.bytesPerSecond, &revoked)
				}
				start := time.Now()
				release, err := p.reserve(context.WithValue(t.Context(), transferKey{}, &transfer{sender: tc.waiter}), tc.waiterSize)
				require.ErrorIs(t, err, tc.expectedError)
				require.InDelta(t, tc.expectedWait, time.Since(start), float64(3*revokeInterval))
				p.mu.Lock()
				assert.LessOrEqual(t, p.used, p.size)
				p.mu.Unlock()
				if err == nil {
					release()
				} else {
					require.Zero(t, revoked.Load())
				}
			})
			require.Zero(t, p.used)
			require.Empty(t, p.accounts)
		})
	}
}

func TestPoolRevokesNothingWithoutAWaiter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var revoked atomic.Int32
		startUpload(t, newPool(32*mebibyte), "idle", 32*mebibyte, 0, &revoked)
		time.Sleep(time.Minute)
		require.Zero(t, revoked.Load())
	})
}

func TestConnectionLimiterEvictsFromLargestPeer(t *testing.T) {
	limiter := newConnectionLimiter()
	quiet := new(net.TCPConn)
	require.Nil(t, limiter.add(quiet, "quiet"))
	var flood []net.Conn
	for range maxConnections - 1 {
		flood = append(flood, new(net.TCPConn))
		require.Nil(t, limiter.add(flood[len(flood)-1], "flood"))
	}
	limiter.updateState(flood[0], http.StateActive)
	require.Same(t, flood[1], limiter.add(new(net.TCPConn), "flood"))
	require.Same(t, flood[2], limiter.add(new(net.TCPConn), "quiet"))
	limiter.updateState(quiet, http.StateClosed)
	require.Nil(t, limiter.add(new(net.TCPConn), "flood"))
}
