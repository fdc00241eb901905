package admission

import (
	"context"
	"errors"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/agentaudit/agentaudit/internal/collector/clientauth"
)

const (
	// stallTimeout is how far a client may lag behind its minimum rate before it counts as stalled.
	stallTimeout = time.Second
	// The minimum rate is the one that transfers all of a request's reserved input in
	// fillSeconds, and at least minRate bytes a second.
	fillSeconds = 8
	minRate     = 16 << 10
)

var errRevoked = errors.New("timeout: the request was holding memory that others were waiting for; send it again")

// A transfer wraps one request's body and response, and measures how long they wait for the client.
type transfer struct {
	http.ResponseWriter
	body io.ReadCloser
	// sender is the account that pools charge. It is set once the caller is authenticated.
	sender string
	isZstd bool
	// releaseWindow is set once a zstd window is reserved.
	releaseWindow func()
	reserved      atomic.Int64

	mu sync.Mutex
	// blockedSince is set during a Read or Write.
	blockedSince time.Time
	lag          time.Duration
	revoked      bool
}

type transferKey struct{}

// getTransfer returns nil unless ctx belongs to an HTTP request.
func getTransfer(ctx context.Context) *transfer {
	t, _ := ctx.Value(transferKey{}).(*transfer)
	return t
}

// SetSender charges the request's further reservations to an authenticated sender.
func SetSender(ctx context.Context, sender string) { getTransfer(ctx).sender = "sender " + sender }

// trackTransfers must be the outermost handler, so that it sees bodies before decompression.
func trackTransfers(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		t := &transfer{ResponseWriter: w, body: r.Body, sender: getPeerKey(r.Context(), r.RemoteAddr)}
		if _, isSocket := clientauth.GetPeer(r.Context()); !isSocket {
			t.isZstd = r.Header.Get("Content-Encoding") == "zstd"
			// A gzip header is read before our handler runs.
			_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(ReadTimeout))
		}
		r = r.WithContext(context.WithValue(r.Context(), transferKey{}, t))
		r.Body = t
		defer func() {
			if t.releaseWindow != nil {
				t.releaseWindow()
			}
		}()
		next.ServeHTTP(t, r)
	})
}

// Unwrap is for http.ResponseController.
func (t *transfer) Unwrap() http.ResponseWriter { return t.ResponseWriter }

func (t *transfer) Close() error { return t.body.Close() }

func (t *transfer) Read(p []byte) (n int, err error) {
	if t.beginIO() {
		n, err = t.body.Read(p)
	}
	if !t.endIO(n) {
		return 0, errRevoked
	}
	return n, err
}

func (t *transfer) Write(p []byte) (int, error) {
	t.beginIO() // A revoked request still gets its error response.
	n, err := t.ResponseWriter.Write(p)
	t.endIO(n)
	return n, err
}

// beginIO reports whether the request still has its leases, as endIO does.
func (t *transfer) beginIO() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.blockedSince = time.Now()
	return !t.revoked
}

func (t *transfer) endIO(byteCount int) bool {
	rate := max(t.reserved.Load()/textCopyCount/fillSeconds, minRate)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.lag = max(0, t.lag+time.Since(t.blockedSince)-time.Duration(byteCount)*time.Second/time.Duration(rate))
	t.blockedSince = time.Time{}
	return !t.revoked
}

// interrupt fails a Read or Write that is stalled, or with force any that is in progress.
// It reports whether the request is now ending.
func (t *transfer) interrupt(force bool) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.revoked || t.blockedSince.IsZero() || !force && t.lag+time.Since(t.blockedSince) < stallTimeout {
		return t.revoked
	}
	t.revoked = true
	// Both fail only on a closed connection, which ends the request too.
	control := http.NewResponseController(t.ResponseWriter)
	_ = control.SetReadDeadline(time.Now())
	_ = control.SetWriteDeadline(time.Now().Add(stallTimeout / 4))
	return true
}
