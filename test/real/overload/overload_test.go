//go:build real && linux

// Package overload sends a collector more than it can take.
package overload

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/test/rig"
)

const limit = 32 << 20

func call(input string) []byte {
	// Of all events, a failure's input is copied most often.
	return []byte(`{"session_id":"s","hook_event_name":"PostToolUseFailure","tool_name":"mcp__a__b","tool_input":{"a":` + input + `}}`)
}

func compressionBomb(t *testing.T, buf *bytes.Buffer, w io.WriteCloser) []byte {
	for range 256 {
		_, err := w.Write(bytes.Repeat([]byte("a"), 1<<20))
		require.NoError(t, err)
	}
	require.NoError(t, w.Close())
	return buf.Bytes()
}

func TestOverloadIsRejectedWithin512MB(t *testing.T) {
	hooks, logs := rig.FreeAddress(t), rig.FreeAddress(t)
	c := rig.StartCollector(t, "local.yaml", fmt.Sprintf(`
extensions: {bearertokenauth: {token: t}}
receivers:
  agent_hook: {http: {endpoint: %q, auth: {authenticator: bearertokenauth}}}
  gateway_log: {http: {endpoint: %q, auth: {authenticator: bearertokenauth}}}
service: {extensions: [bearertokenauth], pipelines: {logs: {receivers: [agent_hook, gateway_log]}}}`, hooks, logs))

	// A thousand clients that stop in the header, or in a small or a large body.
	const head = "POST /v1/hooks/claude-code HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer t\r\n"
	var slow []net.Conn
	for i := range 1000 {
		conn, err := net.Dial("tcp", hooks)
		require.NoError(t, err)
		defer conn.Close()
		_, err = io.WriteString(conn, head+[]string{"", "Content-Length: 900\r\n\r\n{", "Content-Length: 900000\r\n\r\n" + strings.Repeat(" ", 20_000)}[i%3])
		require.NoError(t, err)
		slow = append(slow, conn)
	}

	var gz, zs bytes.Buffer
	encoder, err := zstd.NewWriter(&zs)
	require.NoError(t, err)
	type request struct {
		encoding string
		body     []byte
	}
	requests := []request{
		{"", call(`"` + strings.Repeat("x", limit-200) + `"`)},
		{"", call(`"` + strings.Repeat(`\n`, limit/2-200) + `"`)},
		{"", call(`[` + strings.Repeat(`{"a":1},`, 249_000) + `0]`)},
		{"", call(`[` + strings.Repeat("0,", limit/2-200) + `0]`)},
		{"gzip", compressionBomb(t, &gz, gzip.NewWriter(&gz))},
		{"zstd", compressionBomb(t, &zs, encoder)},
	}
	var mu sync.Mutex
	answers := map[string]int{}
	send := func(url string, r request) int {
		req, err := http.NewRequest(http.MethodPost, url, bytes.NewReader(r.body))
		assert.NoError(t, err)
		req.Header.Set("Authorization", "Bearer t")
		req.Header.Set("Content-Encoding", r.encoding)
		response, err := http.DefaultClient.Do(req)
		if err != nil {
			return 0 // A rejection can close the connection while the body is being sent.
		}
		defer response.Body.Close()
		text, _ := io.ReadAll(response.Body)
		mu.Lock()
		defer mu.Unlock()
		answers[fmt.Sprintf("%d %.90s", response.StatusCode, bytes.TrimSpace(text))]++
		return response.StatusCode
	}
	var senders sync.WaitGroup
	for i := range 20 * len(requests) {
		senders.Go(func() {
			url := []string{"http://" + hooks + "/v1/hooks/claude-code", "http://" + logs + "/v1/logs/kong"}[i/len(requests)%2]
			for range 3 {
				send(url, requests[i%len(requests)])
			}
		})
	}
	// Each of these would take a decoder's window while it waits.
	for range 100 {
		senders.Go(func() { send("http://"+hooks+"/v1/hooks/claude-code", requests[len(requests)-1]) })
	}
	// An ordinary hook is served throughout.
	for range 40 {
		status, responseBody := c.Post("/v1/hooks/claude-code", string(call("1")))
		require.Equal(t, http.StatusOK, status, responseBody)
		time.Sleep(200 * time.Millisecond)
	}
	senders.Wait()
	for _, conn := range slow {
		require.NoError(t, conn.SetReadDeadline(time.Now().Add(time.Minute)))
		_, err := io.Copy(io.Discard, conn)
		require.NotErrorIs(t, err, os.ErrDeadlineExceeded, "a slow client was kept")
	}
	// After the overload, each request gets its expected status.
	for i, expected := range []int{200, 200, 200, 400, 413, 413} {
		require.Equal(t, expected, send("http://"+hooks+"/v1/hooks/claude-code", requests[i]), "request %d", i)
	}
	for responseBody, count := range answers {
		t.Logf("%3d × %s", count, responseBody)
		require.Regexp(t, `^200|^(4\d\d|503) .*(limit of|too many large requests|timeout)`, responseBody)
	}

	peak := rig.ReadMemoryMB(t, c.PID(), "VmHWM")
	t.Logf("peak memory %.0f MB", peak)
	require.Less(t, peak, 512.0)
	c.Stop()
	require.Zero(t, c.Agentaudit("verify").Exit)
}
