// Package server has what our receivers share: the listeners, and the path from decoding to the commit.
package server

import (
	"context"
	"errors"
	"math"
	"net"
	"net/http"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/component/componentstatus"
	"go.opentelemetry.io/collector/config/confighttp"

	"github.com/agentaudit/agentaudit/internal/collector/admission"
	"github.com/agentaudit/agentaudit/internal/collector/clientauth"
	"github.com/agentaudit/agentaudit/internal/pipeline"
)

const (
	idleTimeout   = time.Minute
	maxHeaderSize = 64 << 10
)

// DefaultHTTP returns the settings that a listener starts from.
func DefaultHTTP(endpoint string) confighttp.ServerConfig {
	cfg := confighttp.NewDefaultServerConfig()
	cfg.NetAddr.Endpoint = endpoint
	cfg.ReadHeaderTimeout = admission.ReadTimeout
	// A long stream needs its response, whatever its duration.
	cfg.WriteTimeout = 0
	// The limit is on each input, and a request may hold many.
	cfg.MaxRequestBodySize = math.MaxInt64 >> 1
	// The other algorithms decompress a whole body in memory, or let the caller choose the window size.
	cfg.CompressionAlgorithms = []string{"", "gzip", "deflate", "zlib", "zstd"}
	return cfg
}

// A Handler is given each request with an origin that names its transport and sender.
type Handler func(w http.ResponseWriter, r *http.Request, origin pipeline.Origin)

// A Server is a running listener.
type Server struct {
	http *http.Server
	done chan struct{}
}

// ListenHTTP serves h on the network, behind the configured authentication.
func ListenHTTP(ctx context.Context, cfg *confighttp.ServerConfig, host component.Host, set component.TelemetrySettings, h Handler) (*Server, error) {
	authenticator := ""
	if cfg.Auth.HasValue() {
		authenticator = cfg.Auth.Get().Config.AuthenticatorID.String()
	}
	server, err := cfg.ToServer(ctx, host.GetExtensions(), set, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		origin := pipeline.Origin{Transport: "http", Sender: clientauth.SenderName(r.Context(), r.TLS, authenticator)}
		admission.SetSender(r.Context(), clientauth.StreamKey(r.Context(), origin.Sender))
		if r.TLS != nil {
			origin.Transport = "https"
		}
		h(w, r, origin)
	}), confighttp.WithDecoder("zstd", admission.DecodeZstd))
	if err != nil {
		return nil, err
	}
	listener, err := cfg.ToListener(ctx)
	if err != nil {
		return nil, err
	}
	return serve(server, listener, host), nil
}

func serve(server *http.Server, listener net.Listener, host component.Host) *Server {
	server.MaxHeaderBytes = maxHeaderSize
	admission.LimitServer(server)
	s := &Server{server, make(chan struct{})}
	go func() {
		defer close(s.done)
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			componentstatus.ReportStatus(host, componentstatus.NewFatalErrorEvent(err))
		}
	}()
	return s
}

// Shutdown waits up to 3 seconds for in-flight requests. It accepts a nil Server.
func (s *Server) Shutdown(ctx context.Context) error {
	if s == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	err := s.http.Shutdown(ctx)
	if err != nil {
		err = s.http.Close()
	}
	<-s.done
	return err
}
