// Package clientauth identifies a receiver's callers: by token, certificate or socket credentials.
package clientauth

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"

	"go.opentelemetry.io/collector/client"
	"go.opentelemetry.io/collector/config/confighttp"
	grpccredentials "google.golang.org/grpc/credentials"
	"google.golang.org/grpc/peer"
)

// GRPCConnection returns the TLS state of a gRPC call, or nil.
func GRPCConnection(ctx context.Context) *tls.ConnectionState {
	if p, ok := peer.FromContext(ctx); ok {
		if info, ok := p.AuthInfo.(grpccredentials.TLSInfo); ok {
			return &info.State
		}
	}
	return nil
}

// SenderName returns an authenticated caller's token subject, else its certificate name, else the name of the
// authenticator that checked its fixed token.
func SenderName(ctx context.Context, conn *tls.ConnectionState, authenticator string) string {
	if auth := client.FromContext(ctx).Auth; auth != nil {
		// Under delegation the subject is the user, and the caller is the actor.
		if act, ok := auth.GetAttribute("claims.act").(map[string]any); ok {
			if actor, _ := act["sub"].(string); actor != "" {
				return actor
			}
		}
		if subject, _ := auth.GetAttribute("subject").(string); subject != "" {
			return subject
		}
	}
	if conn != nil && len(conn.VerifiedChains) > 0 {
		switch cert := conn.VerifiedChains[0][0]; {
		case len(cert.URIs) > 0:
			return cert.URIs[0].String()
		case cert.Subject.CommonName != "":
			return cert.Subject.CommonName
		case len(cert.DNSNames) > 0:
			return cert.DNSNames[0]
		}
	}
	return authenticator
}

// StreamKey returns the key that isolates a caller's decoder state. Under
// delegation one sender acts for many users, so the key includes the token's subject.
func StreamKey(ctx context.Context, sender string) string {
	auth := client.FromContext(ctx).Auth
	if auth == nil || auth.GetAttribute("claims.iss") == nil {
		return sender
	}
	return fmt.Sprintf("%q %q %q", sender, auth.GetAttribute("claims.iss"), auth.GetAttribute("claims.sub"))
}

// ErrNoAuth is the error for a network listener without authentication.
var ErrNoAuth = errors.New("listens on the network without authentication, so anyone who reaches it (loopback too) " +
	"could write evidence: set auth::authenticator, or tls::client_ca_file for mutual TLS")

// CheckHTTP returns ErrNoAuth unless cfg authenticates its callers.
func CheckHTTP(cfg *confighttp.ServerConfig) error {
	if cfg.Auth.HasValue() || cfg.TLS.HasValue() && cfg.TLS.Get().ClientCAFile != "" {
		return nil
	}
	return ErrNoAuth
}
