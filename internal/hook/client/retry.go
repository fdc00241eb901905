package client

import (
	"errors"
	"sync"
	"time"
)

const (
	minRetryInterval = 10 * time.Millisecond
	maxRetryInterval = 100 * time.Millisecond
	// failOpenRetryWindow bounds the retries of a call that passes without a response.
	failOpenRetryWindow = time.Second
)

// A PermanentError is a Transport's error that a restart of the collector does not
// cause, such as an untrusted certificate. Every other transport error is retried.
type PermanentError struct{ Err error }

func (e PermanentError) Error() string { return e.Err.Error() }

// isBusy reports whether a running collector asked for the request to be sent again.
func isBusy(err error) bool { return getStatusCode(err) == 429 }

// isTransient reports whether a restart of the collector could have caused err.
func isTransient(err error) bool {
	switch getStatusCode(err) {
	case 0:
		_, permanent := errors.AsType[PermanentError](err)
		return !permanent
	case 408, 502, 503, 504: // A proxy sends 502 and 504.
		return true
	}
	return false
}

// newRetryPolicy returns the test of whether a live call is sent again after an error.
func (c *Client) newRetryPolicy(call *call, start time.Time) func(error) bool {
	// The window is computed only after a failure, because that lists the spool.
	window := sync.OnceValue(func() time.Duration { return c.getRetryWindow(call) })
	return func(err error) bool { return isBusy(err) || isTransient(err) && time.Since(start) < window() }
}

// getRetryWindow returns the whole timeout if a failure would block the agent. Any
// other call is merely spooled, so only the first one of an outage waits, and briefly.
func (c *Client) getRetryWindow(call *call) time.Duration {
	if call.deny || call.withheld != nil {
		return c.TimeoutDuration()
	}
	if s, err := c.Spool(); err != nil || s.HasBacklog() {
		return 0
	}
	return failOpenRetryWindow
}
