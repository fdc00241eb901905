package e2e

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/test/rig"
)

// newRemoteCollector prepares a collector whose bucket, writer or broker is at address.
func newRemoteCollector(t *testing.T, address string, configs ...string) *rig.Collector {
	c := rig.NewCollector(t, configs...)
	c.Env = slices.Concat(c.Env, rig.S3Env("http://"+address, rig.S3Admin), []string{
		"AGENTAUDIT_BUCKET=evidence", "AGENTAUDIT_RETENTION=1d", "AGENTAUDIT_WRITER=" + address, "AGENTAUDIT_BROKER=" + address,
		"AGENTAUDIT_NAME=desk-7", "AGENTAUDIT_TLS=" + rig.NewCA(t).Issue("desk-7"),
	})
	return c
}

// requireAccepted sends one tool call, without retries.
func requireAccepted(t *testing.T, c *rig.Collector, session string) {
	t.Helper()
	c.Client.CloseIdleConnections()
	status, body := c.Post("/v1/hooks/draft", formatDraftCall(session))
	require.Equal(t, http.StatusOK, status, body)
}

// requireStoredSessions stops the collector, and checks its default store.
func requireStoredSessions(t *testing.T, c *rig.Collector, sessions ...string) {
	t.Helper()
	records := c.Records()
	require.Equal(t, sessions, records.WithEvent("agent.").Texts("where", "session_id"))
	require.Empty(t, records.WithEvent("collector.gap").Texts("what"))
	out := c.Agentaudit("verify")
	require.Zero(t, out.Exit, out.Stdout+out.Stderr)
}

func TestHooksAreServedWhileShutdownWaitsForTheStore(t *testing.T) {
	t.Parallel()
	for _, config := range []string{"s3.yaml", "edge.yaml", "edge-kafka.yaml"} {
		for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGHUP} {
			t.Run(config+"/"+signal.String(), func(t *testing.T) {
				t.Parallel()
				c := newRemoteCollector(t, rig.StartHangingServer(t, nil), config, "processors: {hashchain: {drain_timeout: 10m, seal_after: 10m}}")
				c.Start()
				requireAccepted(t, c, "before")
				c.Signal(signal)
				// With this seal_after, only the shutdown seals a batch.
				rig.WaitUntil(t, "the drain to begin", func() bool { return len(listJournalFiles(t, c, "*.sealed")) > 0 })
				requireAccepted(t, c, "during")

				c.Kill()
				c.Configs = []string{"local.yaml"}
				c.Start()
				requireStoredSessions(t, c, "before", "during")
			})
		}
	}
}

func TestDrainTimeoutEndsTheWaitForTheStore(t *testing.T) {
	t.Parallel()
	for _, config := range []string{"s3.yaml", "edge.yaml", "edge-kafka.yaml"} {
		for outage, address := range map[string]string{"hanging": rig.StartHangingServer(t, nil), "refusing": rig.FreeAddress(t)} {
			t.Run(config+"/"+outage, func(t *testing.T) {
				t.Parallel()
				c := newRemoteCollector(t, address, config, "processors: {hashchain: {drain_timeout: 100ms}}")
				c.Start()
				requireAccepted(t, c, "kept")
				c.Stop()
				require.Contains(t, c.Log(), "records stay in the journal")

				c.Configs = []string{"local.yaml"}
				c.Start()
				requireStoredSessions(t, c, "kept")
			})
		}
	}
}

func TestSocketIsOpenBeforeTheBucketIsContacted(t *testing.T) {
	t.Parallel()
	var socket atomic.Value
	dialErrors := make(chan error, 64)
	c := newRemoteCollector(t, rig.StartHangingServer(t, func() {
		conn, err := net.Dial("unix", socket.Load().(string))
		if err == nil {
			err = conn.Close()
		}
		dialErrors <- err
	}), "s3.yaml")
	socket.Store(c.Socket())
	c.Start()
	rig.WaitUntil(t, "a request to the bucket", func() bool { return len(dialErrors) > 0 })
	require.NoError(t, <-dialErrors)
}

// stallUpload returns a connection on which an otlp receiver waits for a request's body.
func stallUpload(t *testing.T, address string) net.Conn {
	conn, err := net.Dial("tcp", address)
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	fmt.Fprint(conn, "POST /v1/logs HTTP/1.1\r\nHost: collector\r\nAuthorization: Bearer test-token\r\n",
		"Content-Type: application/json\r\nContent-Length: 100\r\nExpect: 100-continue\r\n\r\n")
	status, err := bufio.NewReader(conn).ReadString('\n')
	require.NoError(t, err)
	require.Contains(t, status, "100 Continue")
	return conn
}

func TestHooksAreServedWhileOtherReceiversStop(t *testing.T) {
	t.Parallel()
	// The Collector stops receivers in random order. With many, agent_hook is rarely last by chance.
	c, receivers := rig.NewCollector(t), "agent_hook"
	var addresses, sessions []string
	for i := range 10 {
		addresses, receivers = append(addresses, rig.FreeAddress(t)), fmt.Sprint(receivers, ", otlp/", i)
		c.Configs = append(c.Configs, fmt.Sprintf("receivers: {otlp/%d: {protocols: {http: {endpoint: %q, auth: {authenticator: bearertokenauth}}}}}", i, addresses[i]))
	}
	c.Configs = append(c.Configs, "extensions: {bearertokenauth: {token: test-token}}",
		"service: {extensions: [bearertokenauth], pipelines: {logs: {receivers: ["+receivers+"]}}}")
	c.Start()
	var uploads []net.Conn
	for _, address := range addresses {
		uploads = append(uploads, stallUpload(t, address))
	}

	c.Signal(syscall.SIGTERM)
	for len(uploads) > 0 {
		var index int
		rig.WaitUntil(t, "an otlp receiver to close its listener", func() bool {
			index = slices.IndexFunc(uploads, func(upload net.Conn) bool {
				conn, err := net.Dial("tcp", upload.RemoteAddr().String())
				return err != nil || conn.Close() != nil
			})
			return index >= 0
		})
		sessions = append(sessions, fmt.Sprint(len(uploads)))
		requireAccepted(t, c, sessions[len(sessions)-1])
		require.NoError(t, uploads[index].Close())
		uploads = slices.Delete(uploads, index, index+1)
	}
	requireStoredSessions(t, c, sessions...)
}
