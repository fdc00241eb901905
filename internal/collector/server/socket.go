package server

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"go.opentelemetry.io/collector/component"

	"github.com/agentaudit/agentaudit/internal/collector/admission"
	"github.com/agentaudit/agentaudit/internal/collector/clientauth"
	"github.com/agentaudit/agentaudit/internal/pipeline"
)

// ListenSocket serves h on a Unix socket, where the kernel identifies each caller. Unless shared is set, only the
// collector's own user can connect.
func ListenSocket(path string, shared bool, host component.Host, h Handler) (*Server, error) {
	listener, err := listenUnix(path, shared)
	if err != nil {
		return nil, fmt.Errorf("hook socket %s: %w", path, err)
	}
	return serve(&http.Server{
		ReadHeaderTimeout: admission.ReadTimeout,
		IdleTimeout:       idleTimeout,
		ConnContext:       clientauth.WithPeer,
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			growStack(false)
			peer, _ := clientauth.GetPeer(r.Context())
			origin := pipeline.Origin{Transport: "unix", Peer: peer}
			if origin.Peer != nil {
				origin.Sender = clientauth.LookupUserName(origin.Peer.UID)
			}
			h(w, r, origin)
		}),
	}, listener, host), nil
}

func listenUnix(path string, shared bool) (net.Listener, error) {
	maxSocketPath := 103
	if runtime.GOOS == "linux" {
		maxSocketPath = 107
	}
	if len(path) > maxSocketPath {
		return nil, fmt.Errorf("the path is longer than the %d bytes that a socket allows: choose a shorter AGENTAUDIT_HOME", maxSocketPath)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	if conn, err := net.DialTimeout("unix", path, time.Second); err == nil {
		conn.Close()
		return nil, errors.New("another collector is listening there")
	}
	// A killed collector leaves its socket behind.
	if info, err := os.Lstat(path); err == nil && info.Mode().Type() == fs.ModeSocket {
		if err := os.Remove(path); err != nil {
			return nil, err
		}
	}
	listener, err := net.Listen("unix", path)
	if err != nil {
		return nil, err
	}
	mode := fs.FileMode(0o600)
	if shared {
		mode = 0o666
	}
	if err := os.Chmod(path, mode); err != nil {
		listener.Close()
		return nil, err
	}
	return listener, nil
}
