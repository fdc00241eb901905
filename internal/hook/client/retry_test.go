package client

import (
	"errors"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

// These tests run on the fake clock of synctest, with a mock transport.

func TestTransientFailuresAreRetriedWithTheSameHeaders(t *testing.T) {
	for _, tc := range []struct {
		status  int
		err     error
		retried bool
	}{
		{0, io.EOF, true}, {408, nil, true}, {429, nil, true}, {502, nil, true}, {503, nil, true}, {504, nil, true},
		{0, PermanentError{errors.New("untrusted")}, false}, {401, nil, false}, {404, nil, false}, {413, nil, false},
	} {
		synctest.Test(t, func(t *testing.T) {
			var headers [][][2]string
			start := time.Now()
			out := runHook(func(r *Request, _ time.Duration) (int, []byte, error) {
				if headers = append(headers, r.Header); time.Since(start) < 4*time.Second {
					return tc.status, nil, tc.err
				}
				return 200, []byte("response"), nil
			}, t.TempDir(), "{}", "codex", "PreToolUse", "--timeout", "5s")
			require.Equal(t, tc.retried, out.stdout == "response", "%+v: %+v", tc, out)
			require.Equal(t, tc.retried, len(headers) > 1, "%+v", tc)
			require.Equal(t, headers[0], headers[len(headers)-1])
		})
	}
}

func TestLongOutageDelaysOnlyCallsThatFailClosed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		home := t.TempDir()
		measureSeconds := func(args ...string) float64 {
			start := time.Now()
			out := runHook(newFixedTransport(503, "journal full"), home, "{}", append(args, "--timeout", "5s")...)
			require.Contains(t, out.stderr, "journal full")
			return time.Since(start).Seconds()
		}
		require.InDelta(t, 1, measureSeconds("claude-code", "Stop"), 0.2, "the first observation waits for a restart")
		require.Zero(t, measureSeconds("claude-code", "PostToolUse"))
		require.Zero(t, measureSeconds("claude-code", "PreToolUse", "--fail-open"))
		require.InDelta(t, 4.9, measureSeconds("claude-code", "PreToolUse"), 0.1)

		s, err := (&Client{Options: &Options{Home: home, URL: "https://127.0.0.1"}}).Spool()
		require.NoError(t, err)
		require.NoError(t, saveGuarded(s, "agent.after_tool_use"))
		require.InDelta(t, 4.9, measureSeconds("claude-code", "PostToolUse"), 0.1, "the result would be withheld")
	})
}
