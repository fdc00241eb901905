// Package client implements agentaudit-hook: it sends a payload to the collector, prints the response, and
// applies the draft's failure mode if there is none.
//
// It starts twice per tool call, so its imports are minimal. TLS and net/http
// are in package remote, which the program does not link.
package client

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/agentaudit/agentaudit/internal/hook/protocol"
)

// A Request is a POST, unless its path is protocol.PathStatus.
type Request struct {
	Path string
	// Header holds names and values, none with a line break and none secret.
	Header [][2]string
	Body   []byte
	// Guarded is the response's protocol.HeaderGuarded, which the transport fills in.
	Guarded string
}

// Method returns the HTTP method.
func (r *Request) Method() string {
	if r.Path == protocol.PathStatus {
		return "GET"
	}
	return "POST"
}

func (r *Request) addHeader(name, value string) { r.Header = append(r.Header, [2]string{name, value}) }

// A Transport sends one request to a collector.
type Transport func(r *Request, timeout time.Duration) (status int, body []byte, err error)

// A RemoteTransportFactory makes the Transport for Options.URL, which adds the credentials. The
// fingerprint of their identity is given even with an error, if they could be read.
type RemoteTransportFactory func(*Options) (t Transport, fingerprint string, err error)

// A StatusError is a response with a status other than 200.
type StatusError struct {
	Status int
	Cause  string
}

func (r *StatusError) Error() string {
	return "the collector responded with status " + strconv.Itoa(r.Status) + ": " + r.Cause
}

func getStatusCode(err error) int {
	if statusErr, ok := errors.AsType[*StatusError](err); ok {
		return statusErr.Status
	}
	return 0
}

// isRecorded reports whether the collector holds a record of the input, if only as
// unreadable. The status alone could be a proxy's.
func isRecorded(err error) bool {
	statusErr, ok := errors.AsType[*StatusError](err)
	return err == nil || ok && strings.HasPrefix(statusErr.Cause, protocol.UnreadablePrefix)
}

// A Client sends requests to one collector.
type Client struct {
	*Options
	transport Transport
	// computeFingerprint is empty on a socket, where the identity is the spool's user.
	fingerprint string
}

// New prepares a client. It does not dial. With an error, the client can only spool.
func New(o *Options, remote RemoteTransportFactory) (*Client, error) {
	if o.URL != "" {
		transport, fingerprint, err := remote(o)
		return &Client{o, transport, fingerprint}, err
	}
	path, err := o.Address()
	return &Client{o, newSocketTransport(path), ""}, err
}

// Do sends r, and returns the body of a 200. It does not wait for a restart.
func (c *Client) Do(r *Request) ([]byte, error) {
	return c.send(r, time.Now().Add(c.TimeoutDuration()), isBusy)
}

// send repeats r, with the same id, while shouldRetry accepts the error. It starts no
// attempt just before the deadline, which could be committed with a response that nobody reads.
func (c *Client) send(r *Request, deadline time.Time, shouldRetry func(error) bool) ([]byte, error) {
	for interval := minRetryInterval; ; interval = min(2*interval, maxRetryInterval) {
		status, body, err := c.transport(r, max(time.Until(deadline), time.Millisecond))
		if err == nil && status == 200 {
			return body, nil
		} else if err == nil {
			cause, _, _ := strings.Cut(string(body[:min(len(body), 500)]), "\n")
			err = &StatusError{status, cause}
		}
		if time.Until(deadline) < interval+maxRetryInterval || !shouldRetry(err) {
			return nil, err
		}
		time.Sleep(interval)
	}
}
