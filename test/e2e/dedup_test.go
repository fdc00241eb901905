package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/test/rig"
)

// listShown stops the collector and returns the deduplicated records.
func listShown(t *testing.T, c *rig.Collector) rig.Records {
	c.Stop()
	return rig.ParseRecords(t, c.Agentaudit("log", "--json").Stdout)
}

func exportOTLP(t *testing.T, g *rig.Gateways, resourceLogs ...string) {
	status, response := rig.Post(t, http.DefaultClient, "http://"+g.OTLPHTTP+"/v1/logs", `{"resourceLogs":[`+strings.Join(resourceLogs, ",")+`]}`,
		"Authorization", "Bearer "+rig.GatewayToken, "Content-Type", "application/json")
	require.Equal(t, http.StatusOK, status, response)
}

// encodeResourceLogs returns one resource of an OTLP export, with a log record for each body.
func encodeResourceLogs(format string, bodies ...string) string {
	var records []string
	for _, body := range bodies {
		records = append(records, fmt.Sprintf(`{"body":{"stringValue":%q}}`, body))
	}
	return fmt.Sprintf(`{"resource":{"attributes":[{"key":"agentaudit.format","value":{"stringValue":%q}}]},"scopeLogs":[{"logRecords":[%s]}]}`,
		format, strings.Join(records, ","))
}

func TestUntimedLinesDeduplicateOnlyWithinTheirFile(t *testing.T) {
	t.Parallel()
	c, directory := rig.StartCollector(t), rig.TempDir(t)
	importLines := func(name string, sessions ...string) {
		path := filepath.Join(directory, name)
		if sessions != nil {
			var text string
			for _, session := range sessions {
				text += formatDraftCall(session) + "\n"
			}
			require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		}
		requireExitStatus(t, c, 0, "import", "draft", path)
	}
	rename := func(from, to string) {
		require.NoError(t, os.Rename(filepath.Join(directory, from), filepath.Join(directory, to)))
	}
	importLines("first", "equal")
	importLines("second", "equal")
	importLines("second")
	importLines("second", "equal", "appended")
	rename("second", "second.1")
	importLines("second", "equal", "rotated")
	importLines("second.1")
	// An editor or rsync replaces the inode.
	require.NoError(t, os.WriteFile(filepath.Join(directory, "temporary"), []byte(formatDraftCall("equal")+"\n"+formatDraftCall("replaced")), 0o600))
	rename("temporary", "first")
	importLines("first")

	require.Equal(t, []string{"equal", "equal", "appended", "equal", "rotated", "replaced"}, listShown(t, c).WithEvent("agent.").Texts("what", "session_id"))
}

func TestCallsThatShareAnIDAreShownUnlessTheyAreCopies(t *testing.T) {
	t.Parallel()
	c := rig.StartCollector(t)
	const (
		claude = `{"session_id":"s","hook_event_name":"PreToolUse","tool_name":"t","tool_input":{},"cwd":%q,"tool_use_id":%q}`
		draft  = `{"event":"agent.before_tool_use","what":{"session_id":"s","tool_name":"t","tool_input":{}},%s}`
	)
	calls := [][2]string{
		{"claude-code", fmt.Sprintf(claude, "/a", "1")},
		{"claude-code", fmt.Sprintf(claude, "/b", "1")},
		{"claude-code", fmt.Sprintf(claude, "/a", "2")},
		{"draft", fmt.Sprintf(draft, `"occurred":"2027-01-02T10:00:00Z"`)},
		{"draft", fmt.Sprintf(draft, `"occurred":"2027-01-02T10:00:01Z"`)},
		{"draft", fmt.Sprintf(draft, `"where":{"session_id":"other"}`)},
		{"draft", fmt.Sprintf(draft, `"who":{"actor":"other"}`)},
		{"draft", fmt.Sprintf(draft, `"correlation_id":"other"`)},
	}
	for _, call := range calls {
		// The first delivery, a retry, and the copy from the spool.
		for _, headers := range [][]string{nil, nil, {"Agentaudit-Delayed", "2027-01-02T11:00:00Z"}} {
			status, response := c.Post("/v1/hooks/"+call[0], call[1], append(headers, "Agentaudit-Id", "one")...)
			require.Equal(t, http.StatusOK, status, response)
		}
	}
	require.Len(t, listShown(t, c).WithEvent("agent.before_tool_use"), len(calls))
}

func TestOverlappingImportsShowEachEntryOnce(t *testing.T) {
	t.Parallel()
	c := rig.StartCollector(t)
	samples := map[string]string{
		"agentgateway": "agentgateway.json.log", "envoy": "envoy.json.log", "kong": "kong.log", "litellm": "litellm.log",
		"eslogger": "eslogger.written.jsonl", "falco": "falco.written.jsonl", "sysmon": "sysmon.written.jsonl", "tetragon": "tetragon.written.jsonl",
	}
	entries := map[string][]string{}
	for format, name := range samples {
		text, err := os.ReadFile(rig.Sample(format, name))
		require.NoError(t, err)
		entries[format] = slices.Collect(strings.Lines(string(text)))[:4]
	}
	for serial := range 4 {
		// These differ only in the serial number, which is not stored.
		entries["auditd"] = append(entries["auditd"], fmt.Sprintf("type=USER_LOGIN msg=audit(1798900000.123:%d): pid=7 uid=0\n", serial+1))
	}
	for format, lines := range entries {
		requireExitStatus(t, c, 0, "import", format, rig.WriteFile(t, "whole", strings.Join(lines, "")))
	}
	expected := c.Records()
	c.Start()
	for format, lines := range entries {
		requireExitStatus(t, c, 0, "import", format, rig.WriteFile(t, "overlap", strings.Join(lines[1:], "")))
	}
	shown := listShown(t, c)
	for _, kind := range []string{"gateway.", "host."} {
		require.ElementsMatch(t, expected.WithEvent(kind).Texts("source"), shown.WithEvent(kind).Texts("source"))
	}
}

func TestOverlappingBatchesShowEachEntryOnce(t *testing.T) {
	t.Parallel()
	g := rig.StartGateways(t)
	encodeEntries := func(prefix string) (entries []string) {
		for i := range 4 {
			entries = append(entries, fmt.Sprintf(`{"start_time":"2027-01-02T10:00:00.000Z","x-request-id":"%s%d","response_code":200}`, prefix, i))
		}
		return entries
	}
	for start := range 2 {
		g.Push("envoy", strings.Join(encodeEntries("pushed")[start:], "\n"))
		exportOTLP(t, g, encodeResourceLogs("envoy", encodeEntries("exported")[start:]...))
		// Without a request id or a time, equal entries in one batch are distinct.
		g.Push("envoy", strings.Repeat(`{"start_time":"2027-01-02T10:00:00.000Z","response_code":200}`+"\n", 2))
		untimed := encodeResourceLogs("envoy", `{"x-request-id":"untimed","response_code":200}`)
		exportOTLP(t, g, untimed, untimed)
	}
	require.ElementsMatch(t, []string{"pushed0", "pushed1", "pushed2", "pushed3", "exported0", "exported1", "exported2", "exported3", "", "", "untimed", "untimed"},
		listShown(t, g.Collector).WithEvent(gatewayResponse).Texts("what", "request_id"))
}
