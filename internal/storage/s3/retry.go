package s3

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/cenkalti/backoff/v7"
)

// A request is retried for about 50 seconds.
const (
	defaultMaxAttempts = 12
	firstRetryDelay    = 100 * time.Millisecond
	maxRetryDelay      = 10 * time.Second
)

var (
	errIncomplete       = errors.New("incomplete response")
	errRetriesExhausted = errors.New("gave up")

	transientStatuses = []int{
		http.StatusOK,       // With an error, it means that the body is malformed.
		http.StatusConflict, // A concurrent upload to the same key.
		http.StatusTooManyRequests, http.StatusInternalServerError, http.StatusBadGateway,
		http.StatusServiceUnavailable, http.StatusGatewayTimeout,
	}
)

// isTransient reports whether the server was reached, and was overloaded or its
// response was truncated. A wrong address, certificate or credential is not
// transient, so that it is reported promptly.
func isTransient(err error) bool {
	if errors.Is(err, errRetriesExhausted) {
		return false
	}
	socket, ok := errors.AsType[*net.OpError](err)
	disconnected := ok && (socket.Op == "read" || socket.Op == "write") || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
	return disconnected || errors.Is(err, errIncomplete) ||
		slices.ContainsFunc(transientStatuses, func(status int) bool { return hasStatus(err, status) })
}

// retryRequest calls request until it succeeds or fails with an error that is not
// transient. The SDK's retryer cannot do this: it has returned before a body is read.
func retryRequest[T any](ctx context.Context, b *bucket, request func() (T, error)) (T, error) {
	delays := &backoff.ExponentialBackOff{
		InitialInterval: firstRetryDelay, MaxInterval: maxRetryDelay, Multiplier: 2, RandomizationFactor: backoff.DefaultRandomizationFactor,
	}
	attemptCount := 0
	result, err := backoff.Retry(ctx, func() (T, error) {
		attemptCount++
		result, err := request()
		if err != nil && !isTransient(err) {
			err = backoff.Permanent(err)
		}
		return result, err
	}, backoff.WithBackOff(delays), backoff.WithMaxTries(uint(cmp.Or(b.maxAttempts, defaultMaxAttempts))))
	switch retryErr := backoff.AsRetryError(err); {
	case retryErr == nil:
		return result, nil
	case errors.Is(retryErr.Cause, backoff.ErrPermanent):
		return result, retryErr.LastErr
	case ctx.Err() != nil:
		return result, fmt.Errorf("%w: %w", ctx.Err(), retryErr.LastErr)
	default:
		return result, fmt.Errorf("%w after attempt %d: %w", errRetriesExhausted, attemptCount, retryErr.LastErr)
	}
}

// sdkRetryer leaves transient errors to retryRequest, so that attempts do not multiply.
// The SDK still retries failed connections, expired credentials and clock skew.
type sdkRetryer struct{ aws.Retryer }

func (r sdkRetryer) IsErrorRetryable(err error) bool {
	return !isTransient(err) && r.Retryer.IsErrorRetryable(err)
}
