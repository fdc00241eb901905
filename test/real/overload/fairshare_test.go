//go:build real && linux

package overload

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/test/rig"
)

// startRequest sends a request's header and the start of its body, and then stalls.
func startRequest(t *testing.T, network, address, path, headers, bodyStart string) net.Conn {
	conn, err := net.Dial(network, address)
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	_, err = fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nHost: x\r\n%s\r\n\r\n%s", path, headers, bodyStart)
	require.NoError(t, err)
	return conn
}

func TestStalledSendersStarveNoOtherSender(t *testing.T) {
	issuer, hooks, logs := rig.NewIssuer(t), rig.FreeAddress(t), rig.FreeAddress(t)
	c := rig.StartCollector(t, "local.yaml", issuer.Config(), fmt.Sprintf(`
receivers:
  agent_hook: {http: {endpoint: %q, auth: {authenticator: oidc}}}
  gateway_log: {http: {endpoint: %q, auth: {authenticator: oidc}}}
service: {extensions: [oidc], pipelines: {logs: {receivers: [agent_hook, gateway_log]}}}`, hooks, logs))
	authorize := func(sender string) string { return "Bearer " + issuer.Token(`{"sub":"`+sender+`"}`) }
	encodeCall := func(size int) string { return string(call(`"` + strings.Repeat("x", size) + `"`)) }
	encodeEntry := func(size int) string { return `{"response_code":200,"padding":"` + strings.Repeat("x", size) + `"}` }
	encoder, err := zstd.NewWriter(nil)
	require.NoError(t, err)
	compressed := string(encoder.EncodeAll([]byte(encodeEntry(10)), nil))
	const hookPath, logPath = "/v1/hooks/claude-code", "/v1/logs/envoy"

	for _, tc := range []struct {
		name, address, path string
		// stalledCount requests are spread over senderCount senders.
		stalledCount, senderCount int
		stalledLength             int
		encoding, stalledBody     string
		body                      string
	}{
		{"one user's hooks", hooks, hookPath, 8, 1, 1 << 20, "", strings.Repeat(" ", 20_000), encodeCall(20_000)},
		{"four users' hooks", hooks, hookPath, 40, 4, 1 << 20, "", strings.Repeat(" ", 20_000), encodeCall(20_000)},
		{"the largest hooks", hooks, hookPath, 10, 1, limit, "", strings.Repeat(" ", 20_000), encodeCall(9 << 20)},
		{"pushes", logs, logPath, 40, 2, 4 << 20, "", "{", encodeEntry(10)},
		{"a long line", logs, logPath, 1, 1, limit, "", encodeEntry(3 << 20)[:3<<20], encodeEntry(9 << 20)},
		{"zstd", logs, logPath, 4, 4, 1000, "zstd", compressed[:6], compressed},
	} {
		t.Run(tc.name, func(t *testing.T) {
			for i := range tc.stalledCount {
				startRequest(t, "tcp", tc.address, tc.path, fmt.Sprintf("Authorization: %s\r\nContent-Length: %d\r\nContent-Encoding: %s",
					authorize(fmt.Sprint("stalled", i%tc.senderCount)), tc.stalledLength, tc.encoding), tc.stalledBody)
			}
			time.Sleep(300 * time.Millisecond) // A reservation has no visible effect to wait for.
			status, response := rig.Post(t, http.DefaultClient, "http://"+tc.address+tc.path, tc.body,
				"Authorization", authorize("other"), "Content-Encoding", tc.encoding)
			require.Equal(t, http.StatusOK, status, response)
		})
	}

	t.Run("the socket", func(t *testing.T) {
		for range 8 {
			startRequest(t, "unix", c.Socket(), hookPath, "Content-Length: 1048576", strings.Repeat(" ", 20_000))
		}
		time.Sleep(300 * time.Millisecond)
		status, response := c.Post(hookPath, encodeCall(20_000))
		require.Equal(t, http.StatusOK, status, response)
	})

	t.Run("a connection flood", func(t *testing.T) {
		// An import has no read timeout, so only the connection limit can close this one.
		oldest := startRequest(t, "unix", c.Socket(), "/v1/import/draft", "Content-Length: 10", "")
		time.Sleep(300 * time.Millisecond)
		for range 1100 {
			startRequest(t, "unix", c.Socket(), hookPath, "Content-Length: 10", "")
			time.Sleep(100 * time.Microsecond) // A full backlog fails a Unix connect.
		}
		require.NoError(t, oldest.SetReadDeadline(time.Now().Add(20*time.Second)))
		_, err := io.Copy(io.Discard, oldest)
		require.NoError(t, err)
		status, response := c.Post(hookPath, encodeCall(10))
		require.Equal(t, http.StatusOK, status, response)
	})

	// LiteLLM sends a batch again after a 5xx, and drops it after a 4xx.
	t.Run("a truncated push gets 503", func(t *testing.T) {
		conn := startRequest(t, "tcp", logs, "/v1/logs/litellm", "Authorization: "+authorize("other")+"\r\nContent-Length: 100", "[{")
		require.NoError(t, conn.(*net.TCPConn).CloseWrite())
		response, err := http.ReadResponse(bufio.NewReader(conn), nil)
		require.NoError(t, err)
		defer response.Body.Close()
		require.Equal(t, http.StatusServiceUnavailable, response.StatusCode)
	})

	t.Run("a push without memory gets 503", func(t *testing.T) {
		// Revocation frees memory for only a few of these before the rest time out.
		responses := make(chan string, 60)
		for range cap(responses) {
			conn := startRequest(t, "tcp", logs, logPath, "Authorization: "+authorize("busy")+"\r\nContent-Length: 4000000", "{")
			go func() {
				text, _ := io.ReadAll(conn) // The assertion below reports a missing response.
				responses <- string(text)
			}()
		}
		for range cap(responses) {
			response := <-responses
			require.Contains(t, response, "HTTP/1.1 503")
			if strings.Contains(response, "too many large requests") {
				return
			}
		}
		t.Fatal("no request was rejected for lack of memory")
	})
}
