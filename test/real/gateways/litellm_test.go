//go:build real && linux

package gateways

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/internal/record/jsonvalue"
	"github.com/agentaudit/agentaudit/test/rig"
	"github.com/agentaudit/agentaudit/test/rig/agentcli"
	"github.com/agentaudit/agentaudit/test/rig/model"
)

const (
	leadKey = "sk-lead-PLANTED"
	// modelLatency is how long the model takes, and in a stream it follows the first chunk.
	modelLatency = 300 * time.Millisecond
)

// A delayedWriter delays the end of a response.
type delayedWriter struct{ http.ResponseWriter }

func (d delayedWriter) Write(p []byte) (int, error) {
	n, err := d.ResponseWriter.Write(p)
	if d.Header().Get("Content-Type") == "text/event-stream" {
		_ = http.NewResponseController(d.ResponseWriter).Flush() // The next write would fail too.
	}
	time.Sleep(modelLatency)
	return n, err
}

func sendChatRequest(text, more string) string {
	return fmt.Sprintf(`{"model":"fast","messages":[{"role":"user","content":%q}]%s}`, text, more)
}

func TestLiteLLM(t *testing.T) {
	g := rig.StartGateways(t, "processors: {hashchain: {seal_after: 100ms}}")
	claude := agentcli.New(t, rig.Tools(), "claude-code")
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/completions") {
			w = delayedWriter{w}
		}
		claude.Model.ServeHTTP(w, r)
	}))
	defer provider.Close()
	var lag atomic.Int64
	relay := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: g.HTTP})
	sink := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		time.Sleep(time.Duration(lag.Load()))
		relay.ServeHTTP(w, r)
	}))
	defer sink.Close()
	proxy := startProxy(t, provider.URL, sink.URL+"/v1/logs/litellm")

	// news waits for n more exchanges to be shown, and returns the records that are new.
	seen := map[string]bool{}
	waitForNewRecords := func(t *testing.T, n int) (records rig.Records) {
		rig.WaitUntil(t, "LiteLLM's log", func() bool {
			time.Sleep(100 * time.Millisecond)
			records = slices.DeleteFunc(rig.ParseRecords(t, g.Agentaudit("log", "--json").Stdout), func(r jsonvalue.Value) bool { return seen[r.Get("id").Str()] })
			return len(records.WithEvent(response)) >= n
		})
		for _, id := range records.Texts("id") {
			seen[id] = true
		}
		return records
	}

	claude.Model.Script(model.Step{Text: "PLANTED answer"}, model.Step{Text: "PLANTED answer"},
		model.Step{Status: 401, Text: "PLANTED"}, model.Step{Status: 500, Text: "PLANTED"})
	for _, tc := range []struct {
		name, key, body      string
		code                 int
		action, status, user string
		answered             bool
	}{
		{"plain", leadKey, sendChatRequest("PLANTED", ""), 200, "allow", "success", "lead@example.com", true},
		{"streamed", leadKey, sendChatRequest("PLANTED", `,"stream":true`), 200, "allow", "success", "lead@example.com", true},
		{"refused by the provider", leadKey, sendChatRequest("PLANTED", ""), 401, "allow", "401", "lead@example.com", false},
		{"failing", leadKey, sendChatRequest("PLANTED", ""), 500, "allow", "500", "lead@example.com", false},
		{"a wrong key", "PLANTED", sendChatRequest("PLANTED", ""), 401, "deny", "401", "", false},
		{"blocked", leadKey, sendChatRequest("PLANTED forbidden", `,"guardrails":["filter"]`), 403, "reject", "403", "lead@example.com", false},
		{"masked", leadKey, sendChatRequest("PLANTED private", `,"guardrails":["filter"]`), 200, "mask", "success", "lead@example.com", true},
		{"with a number that JSON lacks", leadKey, sendChatRequest("PLANTED", `,"metadata":{"n":NaN}`), 200, "allow", "success", "lead@example.com", true},
		{"asking not to be logged", leadKey, sendChatRequest("PLANTED", `,"no-log":true`), 200, "allow", "success", "lead@example.com", true},
	} {
		t.Run(tc.name, func(t *testing.T) {
			start := time.Now()
			code, responseBody := rig.Post(t, http.DefaultClient, proxy+"/v1/chat/completions?key=PLANTED", tc.body,
				"Authorization", "Bearer "+tc.key, "Content-Type", "application/json", "Cookie", "a=PLANTED")
			require.Equal(t, tc.code, code, responseBody)
			pair := waitForNewRecords(t, 1).WithEvent("gateway.")
			require.Equal(t, []string{request, response}, pair.Texts("event"))
			asked, told := pair[0].Get("what"), pair[1].Get("what")
			require.NotEmpty(t, asked.Get("request_id").Str())
			require.Equal(t, asked.Get("request_id").Str(), told.Get("request_id").Str())
			require.Equal(t, tc.action, asked.Get("action").Str())
			require.Equal(t, tc.status, told.Get("status").Text())
			require.Equal(t, tc.user, pair[0].Get("who", "on_behalf_of").Str())
			seconds, timed := told.Get("duration").Float()
			require.True(t, timed)
			require.Less(t, seconds, time.Since(start).Seconds())
			if !tc.answered {
				require.False(t, told.Get("usage").IsSet())
				return
			}
			require.Greater(t, seconds, modelLatency.Seconds())
			require.Equal(t, fmt.Sprint(model.InputTokens, model.OutputTokens), told.Get("usage", "input_tokens").Text()+" "+told.Get("usage", "output_tokens").Text())
		})
	}

	t.Run("nothing is dropped behind a slow sink", func(t *testing.T) {
		const n = 20
		lag.Store(int64(time.Second))
		defer lag.Store(0)
		var clients sync.WaitGroup
		for range n {
			time.Sleep(100 * time.Millisecond)
			clients.Go(func() {
				r, _ := http.NewRequest(http.MethodPost, proxy+"/v1/chat/completions", strings.NewReader(sendChatRequest("PLANTED", "")))
				r.Header.Set("Authorization", "Bearer "+leadKey)
				if responseBody, err := http.DefaultClient.Do(r); assert.NoError(t, err) {
					defer responseBody.Body.Close()
					text, _ := io.ReadAll(responseBody.Body)
					assert.Equal(t, http.StatusOK, responseBody.StatusCode, "%s", text)
				}
			})
		}
		clients.Wait()
		require.Len(t, waitForNewRecords(t, n).WithEvent(response), n)
	})

	t.Run("Claude Code's hooks and requests share a session", func(t *testing.T) {
		install := g.Command("agentaudit", "install", "claude-code", "--timeout", "10s")
		install.Env = append(install.Env, "HOME="+claude.Home)
		out := rig.Run(t, install, "")
		require.Zero(t, out.Exit, out.Stderr)
		claude.Env = append(claude.Env, "AGENTAUDIT_HOME="+g.Home, "ANTHROPIC_BASE_URL="+proxy, "ANTHROPIC_API_KEY="+leadKey)
		claude.Model.Script(claude.Shell("echo PLANTED"))
		said, err := claude.Run("Say PLANTED.")
		require.NoError(t, err, said)
		require.Zero(t, claude.Model.Remaining())

		records := waitForNewRecords(t, len(claude.Model.Requests()))
		calls, exchanges := records.WithEvent("agent.before_tool_use"), records.WithEvent(request)
		require.Len(t, calls, 1)
		require.GreaterOrEqual(t, len(exchanges), 2)
		session := calls[0].Get("where", "session_id").Str()
		require.Len(t, session, 36)
		for _, r := range exchanges {
			require.Equal(t, session, r.Get("where", "session_id").Str())
			require.Equal(t, `{"assurance": "gateway", "on_behalf_of": "lead@example.com"}`, r.Get("who").Text())
		}
	})

	require.Empty(t, g.Records().WithEvent("gateway.unreadable"))
	for line := range strings.Lines(g.ReadAllFiles()) {
		require.NotContains(t, line, "PLANTED")
	}
}
