package e2e

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/plog"

	"github.com/agentaudit/agentaudit/internal/record"
	"github.com/agentaudit/agentaudit/internal/record/jsonvalue"
	"github.com/agentaudit/agentaudit/internal/schema"
	"github.com/agentaudit/agentaudit/test/rig"
)

// In these tests the test's own process is the agent. These pids are above any real one.
const (
	helperPID = 5_000_001 + iota
	toolPID
	strangerPID
)

// formatFalcoAlert returns an alert with the current time.
func formatFalcoAlert(event string, pid, parent int, field, text string) string {
	return fmt.Sprintf(`{"rule":"r","time":%q,"output_fields":{"evt.type":%q,"evt.rawres":0,"proc.pid":%d,"proc.ppid":%d,%q:%q}}`+"\n",
		time.Now().UTC().Format(time.RFC3339Nano), event, pid, parent, field, text)
}

func formatFalcoOpen(pid, parent int, name string) string {
	return formatFalcoAlert("open", pid, parent, "fd.name", name)
}

const deployCall = `{"hook_event_name":"PreToolUse","session_id":"s1","tool_name":"Bash","tool_input":{"command":"make deploy"},"tool_use_id":"call1"}`

func callHook(t *testing.T, c *rig.Collector) {
	status, responseBody := c.Post("/v1/hooks/claude-code", deployCall)
	require.Equal(t, http.StatusOK, status, responseBody)
}

// startHostCollector runs host.yaml with a tailed file and a listener in place of the sensor.
func startHostCollector(t *testing.T, more ...string) (c *rig.Collector, file, url string) {
	file, address := rig.WriteFile(t, "falco.log", ""), rig.FreeAddress(t)
	return rig.StartCollector(t, append([]string{"host.yaml", fmt.Sprintf(`
extensions: {bearertokenauth: {token: secret}}
receivers:
  host_event/logs:
    files: [{format: falco, include: [%q], poll_interval: 10ms}]
    http: {endpoint: %q, auth: {authenticator: bearertokenauth}}
service:
  extensions: [bearertokenauth]
  pipelines: {logs: {receivers: [agent_hook, host_event/logs]}}`, file, address)}, more...)...), file, "http://" + address + "/v1/logs/"
}

func pushHostLog(t *testing.T, url, text string) {
	status, responseBody := rig.Post(t, http.DefaultClient, url, text, "Authorization", "Bearer secret")
	require.Equal(t, http.StatusOK, status, responseBody)
}

// listAttributions returns each opened file with the session and call that it is attributed to.
func listAttributions(records rig.Records) (lines []string) {
	for _, r := range records.WithEvent(schema.HostBeforeFileAccess) {
		a := r.Get("attributes")
		lines = append(lines, strings.Join(strings.Fields(strings.Join([]string{
			r.Get("what", "file_path").Str(), r.Get("where", "session_id").Str(), r.Get("who", "assurance").Str(),
			a.Get(schema.ProcessRole).Str(), a.Get("gen_ai.tool.call.id").Str(), a.Get(schema.CallBasis).Str(),
		}, " ")), " "))
	}
	return lines
}

func TestLiveHostSourcesStoreOnlyAgentsTrees(t *testing.T) {
	t.Parallel()
	for _, transport := range []string{"file", "push"} {
		t.Run(transport, func(t *testing.T) {
			t.Parallel()
			c, file, url := startHostCollector(t, `processors: {correlate: {lookback: 10m, host_aliases: [bearertokenauth]}, hashchain: {seal_after: 50ms}}`)
			sent := 0
			// A drop notice is always stored, so it shows that the lines before it have been read.
			send := func(text string) {
				text += `{"rule":"Falco internal: syscall event drop","output_fields":{"n_drops":"37"}}` + "\n"
				if sent++; transport == "push" {
					pushHostLog(t, url+"falco", text)
					return
				}
				f, err := os.OpenFile(file, os.O_WRONLY|os.O_APPEND, 0)
				require.NoError(t, err)
				defer f.Close()
				_, err = f.WriteString(text)
				require.NoError(t, err)
				rig.WaitUntil(t, "the file to be read", func() bool { return len(rig.ReadStore(t, c.Store()).WithEvent(schema.Gap)) == sent })
			}
			agent := os.Getpid()
			send(formatFalcoOpen(agent, 1, "/early") + formatFalcoOpen(helperPID, agent, "/helper") + formatFalcoOpen(strangerPID, 1, "/STRANGER"))
			callHook(t, c)
			send(formatFalcoAlert("clone", toolPID, agent, "proc.exepath", "/agent") +
				formatFalcoAlert("execve", toolPID, agent, "proc.cmdline", "sh -c 'make deploy'") +
				formatFalcoOpen(toolPID, 1, "/orphaned") + formatFalcoOpen(strangerPID, 1, "/STRANGER"))

			records := c.Records()
			require.ElementsMatch(t, []string{"/early s1 os agent", "/helper s1 os helper", "/orphaned s1 os tool call1 command"}, listAttributions(records))
			require.Equal(t, []string{"37", "37"}, records.WithEvent(schema.Gap).Texts("what", "lost"))
			require.Contains(t, records.WithEvent(schema.Start)[0].Get("what").Text(), `"keep_all": ["false"]`)
			require.NotContains(t, c.ReadAllFiles(), "STRANGER")
			require.NotContains(t, c.ReadAllFiles(), "make deploy", "arguments are content")
		})
	}
}

func TestDroppedEventsOfAnotherHostAreLogged(t *testing.T) {
	t.Parallel()
	c, _, url := startHostCollector(t)
	status, _ := rig.Post(t, http.DefaultClient, url+"falco", formatFalcoOpen(strangerPID, 1, "/f"))
	require.Equal(t, http.StatusUnauthorized, status)
	callHook(t, c)
	pushHostLog(t, url+"falco", strings.Repeat(formatFalcoOpen(os.Getpid(), 1, "/f"), 2))
	require.Empty(t, c.Records().WithEvent("host."), "a pid means nothing on another machine")
	require.Equal(t, 1, strings.Count(c.Log(), "set correlate's executables or keep_all"))
}

func findHostSample(format, name string) string {
	return rig.Sample(format, name)
}

func TestImportStoresEveryHostEvent(t *testing.T) {
	t.Parallel()
	c, _, _ := startHostCollector(t)
	samples := map[string]string{
		"auditd": "auditd.log", "eslogger": "eslogger.written.jsonl", "falco": "falco.written.jsonl",
		"sysmon": "sysmon.written.xml", "tetragon": "tetragon.written.jsonl",
	}
	for format, name := range samples {
		out := c.Agentaudit("import", format, findHostSample(format, name))
		require.Zero(t, out.Exit, out.Stderr)
	}
	huge := formatFalcoAlert("mprotect", strangerPID, 1, "evt.rawarg.addr", "20000000000001")
	require.Zero(t, rig.Run(t, c.Command("agentaudit", "import", "falco", "-"), huge).Exit)

	records, inputs := c.Records(), map[string]int{}
	for _, r := range records {
		if !r.Get("derived").Bool() && r.Get("via", "imported").Bool() {
			inputs[r.Get("source").Str()]++
		}
	}
	require.Equal(t, map[string]int{"auditd": 246, "eslogger": 16, "falco": 13 + 1, "sysmon": 10, "tetragon": 19}, inputs)
	require.Contains(t, records.Texts("what", "address"), "9007199254740993")
	require.Contains(t, records.Texts("what", "file_path"), "/home/agent/project/bad-%FF%FE.bin")
	require.Subset(t, records.Texts("what", "remote_endpoint"), []string{"[::1]:9090", "/tmp/tool.sock", "@agentbus"})
	for _, content := range []string{"EXAMPLE_API_TOKEN", "two words", "fix the tests", "--title", "f0700.go"} {
		require.NotContains(t, c.ReadAllFiles(), content)
	}
	require.Zero(t, c.Agentaudit("verify").Exit)
}

func TestSysmonIsDecodedFromEventLogReceiverBodies(t *testing.T) {
	t.Parallel()
	address := rig.FreeAddress(t)
	c := rig.StartCollector(t, "local.yaml", fmt.Sprintf(`
extensions: {bearertokenauth: {token: secret}}
receivers: {otlp: {protocols: {http: {endpoint: %q, auth: {authenticator: bearertokenauth}}}}}
processors: {claims: {kinds: [host]}}
service: {extensions: [bearertokenauth], pipelines: {logs: {receivers: [agent_hook, otlp]}}}`, address))
	for _, name := range []string{"sysmon.written.jsonl", "sysmon-array.written.jsonl", "sysmon.written.xml"} {
		text, err := os.ReadFile(findHostSample("sysmon", name))
		require.NoError(t, err)
		logs, list := record.NewBatch()
		for line := range strings.Lines(string(text)) {
			if body, err := jsonvalue.Parse(line); err == nil {
				body.Raw().CopyTo(list.AppendEmpty().Body())
			} else {
				list.AppendEmpty().Body().SetStr(line)
			}
		}
		export, err := new(plog.JSONMarshaler).MarshalLogs(logs)
		require.NoError(t, err)
		status, responseBody := rig.Post(t, http.DefaultClient, "http://"+address+"/v1/logs", string(export),
			"Authorization", "Bearer secret", "Content-Type", "application/json")
		require.Equal(t, http.StatusOK, status, responseBody)
	}
	claims := c.Records().WithEvent("host.").Texts("what")
	require.Len(t, claims, 3*11)
	require.Equal(t, slices.Repeat(claims[:11], 3), claims)
	require.Contains(t, claims[3], `"remote_endpoint": "192.0.2.10:443"`)
}

func TestHooksAreServedWhileHostEventsFillTheJournal(t *testing.T) {
	t.Parallel()
	// No segment can be stored while a file has the name of the collector's directory.
	store := rig.TempDir(t)
	require.NoError(t, os.WriteFile(store+"/desk", nil, 0o600))
	c, _, url := startHostCollector(t, fmt.Sprintf(`
processors: {correlate: {keep_all: true}, hashchain: {max_size_mib: 4, collector: desk}}
exporters: {worm: {store: %q}}`, store))

	var flood sync.WaitGroup
	for range 4 {
		flood.Go(func() {
			for {
				var text strings.Builder
				for range 16 {
					text.WriteString(formatFalcoOpen(strangerPID, 1, "/"+randomPath(200)))
				}
				request, _ := http.NewRequest(http.MethodPost, url+"falco", strings.NewReader(text.String()))
				request.Header.Set("Authorization", "Bearer secret")
				response, err := http.DefaultClient.Do(request)
				if !assert.NoError(t, err) {
					return
				}
				responseBody, _ := io.ReadAll(response.Body)
				if response.Body.Close(); response.StatusCode != http.StatusOK {
					assert.Contains(t, string(responseBody), "the journal is full")
					return
				}
			}
		})
	}
	for range 10 {
		callHook(t, c)
	}
	flood.Wait()
	for range 10 {
		callHook(t, c)
	}
}

// randomPath returns a path that compresses badly and is not detected as a secret.
func randomPath(words int) string {
	var b []byte
	for range words {
		b = fmt.Appendf(b, "%x/", rand.Uint32())
	}
	return string(b)
}
