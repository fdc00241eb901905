// Package remote sends hook payloads to a collector on another machine.
package remote

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/user"
	"time"

	"github.com/agentaudit/agentaudit/internal/hook/client"
	"github.com/agentaudit/agentaudit/internal/hook/protocol"
	"github.com/agentaudit/agentaudit/internal/platform/textfile"
)

// NewTransport is a client.RemoteTransportFactory. It follows no redirect, and honours HTTPS_PROXY.
func NewTransport(o *client.Options) (client.Transport, string, error) {
	c, err := readCredentials(o)
	if err != nil {
		return nil, "", err
	}
	transport, err := newTLSTransport(o, c)
	return transport, c.computeFingerprint(), err
}

func newTLSTransport(o *client.Options, c credentials) (client.Transport, error) {
	if u, err := url.Parse(o.URL); err != nil || u.Scheme != "https" || u.Host == "" || u.User != nil || u.RawQuery != "" {
		return nil, fmt.Errorf("the collector's URL must have the form https://HOST[:PORT][/PATH]")
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12, Certificates: c.certificates}
	if o.CAFile != "" {
		pem, err := textfile.Read(o.CAFile)
		if err != nil {
			return nil, fmt.Errorf("--ca-file: %w", err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%s holds no PEM certificate", o.CAFile)
		}
	}
	transport := &http.Transport{TLSClientConfig: config, Proxy: http.ProxyFromEnvironment}
	// The collector records these two as asserted, and both are optional.
	host, _ := os.Hostname()
	var name string
	if u, err := user.Current(); err == nil {
		name = u.Username
	}
	return func(r *client.Request, timeout time.Duration) (int, []byte, error) {
		ctx, cancel := context.WithTimeout(context.Background(), timeout)
		defer cancel()
		request, err := http.NewRequestWithContext(ctx, r.Method(), o.URL+r.Path, bytes.NewReader(r.Body))
		if err != nil {
			return 0, nil, err
		}
		request.Header.Set("Content-Type", "application/json")
		request.Header.Set(protocol.HeaderHost, host)
		request.Header.Set(protocol.HeaderUser, name)
		if c.token != "" {
			request.Header.Set("Authorization", "Bearer "+c.token)
		}
		for _, field := range r.Header {
			request.Header.Set(field[0], field[1])
		}
		response, err := transport.RoundTrip(request)
		if err != nil {
			if isTLSRejection(err) {
				err = client.PermanentError{Err: err}
			}
			return 0, nil, fmt.Errorf("cannot reach the collector at %s: %w", o.URL, err)
		}
		defer response.Body.Close()
		r.Guarded = response.Header.Get(protocol.HeaderGuarded)
		body, err := io.ReadAll(http.MaxBytesReader(nil, response.Body, client.MaxResponseSize))
		return response.StatusCode, body, err
	}, nil
}

// isTLSRejection reports whether either side rejected the other's certificate or protocol.
func isTLSRejection(err error) bool {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, plaintext := errors.AsType[tls.RecordHeaderError](err)
	operation, ok := errors.AsType[*net.OpError](err)
	return untrusted || plaintext || ok && operation.Op == "remote error" // crypto/tls names an alert so.
}
