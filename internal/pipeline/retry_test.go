package pipeline

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/consumer/consumererror"
	"go.uber.org/zap"
)

func TestCommitWithRetry(t *testing.T) {
	full := errors.New("full")
	permanent := consumererror.NewPermanent(errors.New("invalid"))
	for name, c := range map[string]struct {
		results  []error
		expected string
	}{
		"temporary error": {[]error{full, full, nil}, "batch batch batch"},
		"permanent error": {[]error{full, permanent, nil}, "batch batch gap"},
		"rejected gap":    {[]error{permanent, full, permanent, nil}, "batch gap gap gap"},
	} {
		synctest.Test(t, func(t *testing.T) {
			var calls []string
			newCommit := func(kind string) func() error {
				return func() error {
					calls = append(calls, kind)
					return c.results[len(calls)-1]
				}
			}
			require.NoError(t, CommitWithRetry(t.Context(), zap.NewNop(), "test", newCommit("batch"), newCommit("gap")), name)
			require.Equal(t, c.expected, strings.Join(calls, " "), name)
		})
	}
}

func TestCommitWithRetryEndsOnlyWithContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		full := errors.New("full")
		err := CommitWithRetry(ctx, zap.NewNop(), "test", func() error { return full }, nil)
		require.ErrorIs(t, err, full)
		require.ErrorIs(t, err, context.DeadlineExceeded)
	})
}
