package client

import (
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/internal/hook/catalog"
	"github.com/agentaudit/agentaudit/internal/hook/protocol"
	"github.com/agentaudit/agentaudit/internal/hook/spool"
)

type hookResult struct {
	stdout, stderr string
	exit           int
}

// runHook runs the hook with a mock transport.
func runHook(transport Transport, home, payload string, args ...string) hookResult {
	var stdout, stderr strings.Builder
	remote := func(*Options) (Transport, string, error) { return transport, "f", nil }
	exit := Hook{strings.NewReader(payload), &stdout, &stderr, remote}.Run(Parse(append([]string{"--timeout", "500ms", "--home", home, "--url", "https://127.0.0.1"}, args...)))
	return hookResult{stdout.String(), stderr.String(), exit}
}

func newFixedTransport(status int, body string) Transport {
	return func(*Request, time.Duration) (int, []byte, error) { return status, []byte(body), nil }
}

func countSpooled(t *testing.T, home string) int {
	s, err := (&Client{Options: &Options{Home: home, URL: "https://127.0.0.1"}}).Spool()
	require.NoError(t, err)
	entries, _, err := s.Size()
	require.NoError(t, err)
	return entries
}

// Status 2 would block, and on a stop event keep the agent working.
func TestPanicDeniesOnlyCriticalEvents(t *testing.T) {
	crash := func(*Request, time.Duration) (int, []byte, error) { panic("a bug") }
	home := t.TempDir()
	for _, a := range catalog.All {
		for _, e := range a.RegisteredEvents() {
			out := runHook(crash, home, "{}", a.Name, e.Name)
			require.Zero(t, out.exit, e.Name)
			require.Contains(t, out.stderr, "the hook panicked")
			expected := e.NoObjectionResponse()
			if e.IsCritical() {
				expected = e.RenderDenial(strings.TrimSpace(out.stderr))
			}
			require.Equal(t, string(expected), out.stdout, "%s %s", a.Name, e.Name)
		}
	}
}

func TestOnlyCollectorRejectionSkipsSpool(t *testing.T) {
	for _, tc := range []struct {
		status  int
		body    string
		spooled int
	}{
		{400, protocol.UnreadablePrefix + "not JSON", 0}, {413, "<html>Too large for this proxy", 1}, {401, "expired", 1}, {503, "\x1b[2Jfull", 1},
	} {
		home := t.TempDir()
		out := runHook(newFixedTransport(tc.status, tc.body), home, "{}", "gemini-cli", "BeforeTool")
		require.Contains(t, out.stdout, `"deny"`)
		require.NotContains(t, out.stderr, "\x1b")
		require.Equal(t, tc.spooled, countSpooled(t, home), tc.body)
	}
}

func TestStatus429IsRetried(t *testing.T) {
	attemptCount := 0
	out := runHook(func(*Request, time.Duration) (int, []byte, error) {
		if attemptCount++; attemptCount < 3 {
			return 429, nil, nil
		}
		return 200, []byte("response"), nil
	}, t.TempDir(), "{}", "codex", "PreToolUse", "--timeout", "1m")
	require.Equal(t, hookResult{stdout: "response"}, out)
}

func TestPermanentlyRejectedEntryBecomesGap(t *testing.T) {
	home := t.TempDir()
	runHook(newFixedTransport(503, ""), home, "{}", "codex", "Stop")
	require.Equal(t, 1, runHook(newFixedTransport(401, ""), home, "", "--drain").exit)
	require.Equal(t, 1, countSpooled(t, home), "invalid credentials must not discard the entry")

	var gap [][2]string
	require.Zero(t, runHook(func(r *Request, _ time.Duration) (int, []byte, error) {
		if strings.HasPrefix(r.Path, protocol.PathHooks) {
			return 413, nil, nil
		}
		gap = r.Header
		return 200, nil, nil
	}, home, "", "--drain").exit)
	require.Contains(t, gap, [2]string{protocol.HeaderLost, "1 payload_refused"})
	require.Zero(t, countSpooled(t, home))
}

func TestInvalidArgumentsGetAgentResponse(t *testing.T) {
	ok, home := newFixedTransport(200, "response"), t.TempDir()
	require.Contains(t, runHook(ok, home, "{}", "gemini-cli", "BeforeTool", "--timeout", "soon").stdout, `{"decision":"deny"`)
	out := runHook(ok, home, "{}", "claude-code", "Stop", "--unknown")
	require.Equal(t, hookResult{"{}", out.stderr, 0}, out)
	require.Contains(t, out.stderr, "--unknown")
	require.Equal(t, 1, runHook(ok, home, "{}", "no-such-agent").exit)
	require.Equal(t, 2, runHook(newFixedTransport(503, ""), home, "no event is named", "claude-code").exit)
}

func isASCII(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool { return r > unicode.MaxASCII })
}

// The hook and the collector must find the same event in a payload.
func FuzzMemberAgreesWithEncodingJSON(f *testing.F) {
	for _, seed := range []string{
		`{"hook":"a"}`, `{"x":{"hook":"inner"},"hook":"b\/\\\""}`, `{"ho\u006fk":"a","hook":7}`, `{"x":"hook","y":["hook",":"]}`, `{"hook":["a"]}`, `{"hook":"cut`, `{"\`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, payload []byte) {
		text, present := readMember(payload, "hook")
		var members map[string]jsontext.Value
		if json.Unmarshal(payload, &members, jsontext.AllowDuplicateNames(true)) != nil {
			return
		}
		var expected string
		_ = json.Unmarshal(members["hook"], &expected) // Anything but a string is "".
		require.Equal(t, members["hook"] != nil, present)
		if isASCII(expected) {
			require.Equal(t, expected, text)
		}
	})
}

func FuzzTruncatedResponseIsRejected(f *testing.F) {
	for _, seed := range []string{
		"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n{}", "HTTP/1.1 200 OK\r\n\r\n{}", "HTTP/1.1 503 No\r\n\r\n", "HTTP/1.1 200 OK\r\nContent-Length: -1\r\n\r\n", "SSH-2.0",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, message []byte) {
		status, body, err := readResponse(bytes.NewReader(message), new(Request))
		if err != nil || status != 200 {
			return
		}
		head, rest, _ := bytes.Cut(message, []byte("\r\n\r\n"))
		require.True(t, bytes.HasPrefix(rest, body))
		if len(rest) == len(body) {
			_, _, err = readResponse(bytes.NewReader(message[:len(message)-1]), new(Request))
			require.True(t, err != nil || bytes.Count(head, []byte("Content-Length")) > 1)
		}
	})
}

func FuzzOptionsRoundTrip(f *testing.F) {
	f.Add("codex\nStop\n--home\n/a b\n--fail-open")
	f.Add("draft\n--url=https://127.0.0.1/\n--token-env\n--x\n--timeout=1s")
	f.Fuzz(func(t *testing.T, lines string) {
		o, err := Parse(strings.Split(lines, "\n"))
		if err != nil || o.Agent == "" {
			return
		}
		reparsed, err := Parse(o.Args())
		require.NoError(t, err)
		require.Equal(t, o.Args(), reparsed.Args())
	})
}

func FuzzSpooledRequestRoundTrip(f *testing.F) {
	f.Add([]byte("a\r\n\r\nAgentaudit-Denied: 1\r\n\r\n"))
	f.Fuzz(func(t *testing.T, body []byte) {
		expected, actual := Request{Path: protocol.PathHooks + "codex", Header: [][2]string{{protocol.HeaderID, spool.NewID()}}, Body: body}, new(Request)
		c := Client{transport: func(r *Request, _ time.Duration) (int, []byte, error) { actual = r; return 200, nil, nil }}
		require.NoError(t, c.deliverEntry(append(appendHeader([]byte(expected.Path+"\r\n"), expected.Header), body...)))
		require.Equal(t, expected.Header, actual.Header)
		require.Equal(t, string(body), string(actual.Body))
		_ = c.deliverEntry(body) // A corrupt entry must not cause a panic.
	})
}
