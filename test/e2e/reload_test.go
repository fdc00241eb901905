package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/test/rig"
)

const denyToolRule = `processors: {policy: {rules: [{name: deny-tool, events: [agent.before_tool_use], action: deny, when: 'log.body["tool_name"] == "t"'}]}}`

func writeFile(t *testing.T, path, text string) {
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
}

func TestFailedReloadKeepsThePreviousConfiguration(t *testing.T) {
	t.Parallel()
	// A mock of S3, which has only this response.
	unlockedBucket := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusNotFound)
		fmt.Fprint(w, "<Error><Code>ObjectLockConfigurationNotFoundError</Code></Error>")
	}))
	defer unlockedBucket.Close()
	usedAddress, otherStore := unlockedBucket.Listener.Addr().String(), rig.TempDir(t)
	file := rig.WriteFile(t, "changing.yaml", denyToolRule)
	c := newRemoteCollector(t, usedAddress, "local.yaml", file)
	c.Start()

	var sessions []string
	for _, tc := range []struct {
		name, config, expectedError string
		// rollsBack means that the error shows only after the pipelines were stopped.
		rollsBack bool
	}{
		{name: "ottl", config: strings.Replace(denyToolRule, "==", "=", 1), expectedError: "deny-tool"},
		{name: "syntax", config: "processors: {policy: [", expectedError: "yaml"},
		{name: "missing-file", expectedError: "no such file"},
		{name: "unknown-key", config: "processors: {redact: {max_contnet: 1}}", expectedError: "max_contnet"},
		{name: "guard", config: "service: {pipelines: {logs: {processors: [claims, identity, hashchain]}}}", expectedError: "redact processor is missing"},
		{name: "digest-key", config: "processors: {redact: {digest_key: " + otherStore + "/absent.key}}", expectedError: "absent.key"},
		{name: "trusted-keys", config: "exporters: {worm: {trusted_keys: " + otherStore + "/absent.keys}}", expectedError: "absent.keys"},
		{name: "unlocked-bucket", config: "exporters: {worm: {store: 's3://evidence', retention: 1d}}", expectedError: "does not have Object Lock"},
		{name: "collector-name", config: "processors: {hashchain: {collector: renamed}}", expectedError: "not renamed", rollsBack: true},
		{name: "metrics-port", expectedError: "address already in use", rollsBack: true, config: "service: {telemetry: {metrics: {level: normal, " +
			"readers: [{pull: {exporter: {prometheus: {host: 127.0.0.1, port: " + strings.TrimPrefix(usedAddress, "127.0.0.1:") + "}}}}]}}}"},
		{name: "receiver-port", expectedError: "address already in use", rollsBack: true, config: `
extensions: {bearertokenauth: {token: test-token}}
receivers: {agent_hook: {http: {endpoint: "` + usedAddress + `", auth: {authenticator: bearertokenauth}}}}
processors: {hashchain: {seal_after: 1ms}}
exporters: {worm: {store: ` + otherStore + `}}
service: {extensions: [bearertokenauth]}`},
	} {
		if writeFile(t, file, tc.config); tc.config == "" {
			require.NoError(t, os.Remove(file))
		}
		applied, log := c.Reload()
		require.False(t, applied, tc.name)
		_, failure, _ := strings.Cut(log, "Reload failed")
		require.Contains(t, failure, tc.expectedError, tc.name)
		require.Equal(t, tc.rollsBack, strings.Contains(log, "Starting shutdown"), tc.name)
		requireAccepted(t, c, tc.name)
		sessions = append(sessions, tc.name)
	}

	writeFile(t, file, "{}")
	applied, log := c.Reload()
	require.True(t, applied, log)
	requireAccepted(t, c, "reloaded")
	requireStoredSessions(t, c, append(sessions, "reloaded")...)
	for _, r := range c.Records().WithEvent("agent.") {
		session := r.Get("where", "session_id").Str()
		require.Equal(t, session != "reloaded", r.Get("decision", "action").Str() == "deny", session)
	}
	require.Empty(t, rig.ReadStore(t, otherStore))
}

// A rollback would not help here: the previous configuration names the same files.
func TestReloadWithADamagedKeyFileKeepsRunning(t *testing.T) {
	t.Parallel()
	tls := rig.NewCA(t).Issue("collector")
	c := rig.StartCollector(t, "local.yaml", fmt.Sprintf(
		`receivers: {agent_hook: {http: {endpoint: %q, tls: {cert_file: %[2]s/tls.crt, key_file: %[2]s/tls.key, client_ca_file: %[2]s/ca.crt}}}}`, rig.FreeAddress(t), tls))
	for _, path := range []string{filepath.Join(tls, "tls.key"), filepath.Join(tls, "ca.crt"), filepath.Join(c.Home, "keys", "signing.key")} {
		original, err := os.ReadFile(path)
		require.NoError(t, err)
		writeFile(t, path, string(original[:20]))
		applied, log := c.Reload()
		require.False(t, applied, log)
		requireAccepted(t, c, filepath.Base(path))
		writeFile(t, path, string(original))
	}
	requireStoredSessions(t, c, "tls.key", "ca.crt", "signing.key")
}

func TestSIGHUPDuringStartAndInBurstsIsHarmless(t *testing.T) {
	t.Parallel()
	// The bucket is contacted, and the signals sent, before the start has finished.
	contacted := make(chan struct{}, 64)
	c := newRemoteCollector(t, rig.StartHangingServer(t, func() { contacted <- struct{}{} }), "s3.yaml")
	cmd := c.Command("otelcol-agentaudit", "--config", rig.Root("config", "s3.yaml"), "--set", "processors.hashchain.drain_timeout=1ms")
	logPath := rig.WriteFile(t, "log", "")
	logFile, err := os.OpenFile(logPath, os.O_WRONLY, 0)
	require.NoError(t, err)
	defer logFile.Close()
	cmd.Stderr = logFile
	require.NoError(t, cmd.Start())
	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()
	defer func() { _ = cmd.Process.Kill() }() // It has exited, unless the test failed.

	rig.WaitUntil(t, "a request to the bucket", func() bool { return len(contacted) > 0 || len(exited) > 0 })
	rig.WaitUntil(t, "a reload", func() bool {
		require.NoError(t, cmd.Process.Signal(syscall.SIGHUP))
		log, err := os.ReadFile(logPath)
		require.NoError(t, err)
		return strings.Contains(string(log), "Reloaded the configuration")
	})
	require.NoError(t, cmd.Process.Signal(syscall.SIGTERM))
	require.NoError(t, <-exited)
}
