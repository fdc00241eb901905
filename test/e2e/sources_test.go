package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/internal/record/jsonvalue"
	"github.com/agentaudit/agentaudit/test/rig"
)

// formatRecords returns a line for each record: its event, and the members at the slash-separated paths.
func formatRecords(records rig.Records, paths ...string) (lines []string) {
	for _, r := range records {
		words := []string{r.Get("event").Str()}
		for _, path := range paths {
			if v := r.Get(strings.Split(path, "/")...); v.IsSet() {
				words = append(words, v.Text())
			}
		}
		lines = append(lines, strings.Join(words, " "))
	}
	return lines
}

// selectRecords returns the records that match.
func selectRecords(records rig.Records, match func(jsonvalue.Value) bool) rig.Records {
	return slices.DeleteFunc(slices.Clone(records), func(r jsonvalue.Value) bool { return !match(r) })
}

func TestImportReadsVendorsVariantsCorrectly(t *testing.T) {
	t.Parallel()
	cases := []struct {
		file, format string
		expected     []string
	}{
		{"sysmon-udp-ends.xml", "sysmon", []string{"host.before_network_operation 7312 192.0.2.15:62141 198.51.100.53:53"}},
		{"sysmon-linux.xml", "sysmon", []string{"host.process_creation 3100 3090", "host.before_program_execution 3100 /usr/bin/curl"}},
		{"sysmon-dropped.xml", "sysmon", []string{"collector.gap 4003"}},
		{"sysmon-nxlog.json", "sysmon", []string{"host.process_creation 7312 6120", `host.before_program_execution 7312 C:\Tools\git.exe`}},
		{"sysmon-winlogbeat.json", "sysmon", []string{
			"host.process_creation 7313 6120", `host.before_program_execution 7313 C:\Tools\git.exe`,
			"host.before_network_operation 7313 192.0.2.15:9418 198.51.100.7:50000",
		}},
		{"falco-stock-network.json", "falco", []string{"host.before_network_operation 42 192.0.2.2:51234 198.51.100.9:443"}},
		{"auditd-argc.log", "auditd", []string{`host.before_program_execution 411 /usr/bin/ls ["ls", "", "/etc"]`}},
		{"auditd-syslog.log", "auditd", []string{`host.before_program_execution 411 /usr/bin/ls ["ls"]`}},
		{"litellm-guardrail-deny.json", "litellm", []string{
			"gateway.before_request_forwarding reject", "gateway.before_response_forwarding reject HTTPException",
		}},
		{"agentgateway-direct.log", "agentgateway", []string{"gateway.before_request_forwarding", "gateway.before_response_forwarding"}},
		{"envoy-basic-auth.jsonl", "envoy", slices.Repeat([]string{"gateway.before_request_forwarding deny", "gateway.before_response_forwarding deny"}, 4)},
	}
	c := rig.StartCollector(t, "local.yaml", "processors: {redact: {content: [{claims: [process.command_args]}]}}")
	results := make([]rig.Result, len(cases))
	for i, tc := range cases {
		// A session's start separates the files' records in the store.
		c.Post("/v1/hooks/claude-code", fmt.Sprintf(`{"hook_event_name":"SessionStart","session_id":%q}`, tc.file))
		results[i] = c.Agentaudit("import", tc.format, filepath.Join("testdata", "sources", tc.file))
	}
	byFile, file := map[string]rig.Records{}, ""
	for _, r := range c.Records() {
		if r.Get("event").Str() == "agent.session_start" {
			file = r.Get("where", "session_id").Str()
		} else if r.Get("via", "imported").Bool() {
			byFile[file] = append(byFile[file], r)
		}
	}
	for i, tc := range cases {
		t.Run(tc.file, func(t *testing.T) {
			assert.Zero(t, results[i].Exit, results[i].Stderr)
			assert.Equal(t, tc.expected, formatRecords(byFile[tc.file], "what/process_id", "what/parent_process_id", "what/executable_path",
				"attributes/process.command_args", "what/local_endpoint", "what/remote_endpoint", "what/lost", "what/action", "attributes/error.type"))
		})
	}
}

// sourceLines has an input of each gateway and host format. ID is a number that its first
// record has as request_id or process_id, and TIME is its time.
var sourceLines = map[string]string{
	"agentgateway": "TIME\tinfo\trequest route=r http.status=200 protocol=http duration=0ms request_id=ID",
	"envoy":        `{"start_time":"TIME","x-request-id":"ID","response_code":200}`,
	"kong":         `{"started_at":"TIME","request":{"id":"ID"}}`,
	"litellm":      `{"startTime":"TIME","id":"ID","call_type":"acompletion","status":"success"}`,
	"auditd":       `type=USER_LOGIN msg=audit(1790000000.100:1): pid=ID uid=0 msg='op=login'`,
	"eslogger":     `{"time":"TIME","process":{"audit_token":{"pid":ID}},"event":{"exit":{"stat":0}}}`,
	"falco":        `{"time":"TIME","rule":"r","output_fields":{"evt.type":"procexit","proc.pid":ID}}`,
	"tetragon":     `{"time":"TIME","process_exit":{"process":{"pid":ID}}}`,
	"sysmon": `<Event><System><Provider Name="Linux-Sysmon"/><EventID>5</EventID><TimeCreated SystemTime="TIME"/></System>` +
		`<EventData><Data Name="ProcessId">ID</Data></EventData></Event>`,
}

func formatSourceLine(format string, id int, time string) string {
	return regexp.MustCompile(`\bID\b`).ReplaceAllString(strings.Replace(sourceLines[format], "TIME", time, 1), fmt.Sprint(id)) + "\n"
}

// startTailingCollector tails the text of each format.
func startTailingCollector(t *testing.T, texts map[string]string) *rig.Collector {
	files := map[bool][]string{}
	for format, text := range texts {
		isGateway := slices.Contains([]string{"agentgateway", "envoy", "kong", "litellm"}, format)
		files[isGateway] = append(files[isGateway], fmt.Sprintf("{format: %s, include: [%q], poll_interval: 10ms}", format, rig.WriteFile(t, "log", text)))
	}
	return rig.StartCollector(t, "host.yaml", fmt.Sprintf(`
receivers: {gateway_log: {files: [%s]}, host_event/logs: {files: [%s]}}
processors: {correlate: {keep_all: true}, hashchain: {seal_after: 50ms}}
service: {pipelines: {logs: {receivers: [agent_hook, gateway_log, host_event/logs]}}}`, strings.Join(files[true], ", "), strings.Join(files[false], ", ")))
}

// readFirstRecords waits for inputCount inputs, and returns the first record of each.
func readFirstRecords(t *testing.T, c *rig.Collector, inputCount int) (records rig.Records) {
	rig.WaitUntil(t, "every input to be stored", func() bool {
		if _, err := os.Stat(c.Store()); err != nil {
			return false
		}
		records = selectRecords(rig.ReadStore(t, c.Store()), func(r jsonvalue.Value) bool {
			return sourceLines[r.Get("source").Str()] != "" && !r.Get("derived").Bool()
		})
		return len(records) >= inputCount
	})
	return records
}

func formatInputID(r jsonvalue.Value) string {
	return fmt.Sprint(r.Get("source").Str(), " ", r.Get("what").First("request_id", "process_id").Text(), " imported=", r.Get("via", "imported").Bool())
}

func TestPrefixedLinesAreReadInEveryFormat(t *testing.T) {
	t.Parallel()
	prefixes := []string{
		"Sep  1 14:13:20 devbox program[812]: ",
		"2026-09-21T14:13:20.123456+02:00 devbox program: ",
		`<134>1 2026-09-21T14:13:20Z devbox program 812 - [origin note="a\]b"] `,
		"[pod/proxy-7d9f8-x2x4z/main] 2026-09-21T14:13:20.123456789Z ",
		"proxy-7d9f8-x2x4z main ",
		"proxy-1  | ",
	}
	texts, expected := map[string]string{}, []string(nil)
	for format := range sourceLines {
		for i, prefix := range prefixes {
			texts[format] += prefix + formatSourceLine(format, i+1, "2026-09-21T14:13:20Z")
			expected = append(expected, fmt.Sprint(format, " ", i+1, " imported=false"), fmt.Sprint(format, " ", i+1, " imported=true"))
		}
	}
	c := startTailingCollector(t, texts)
	for format, text := range texts {
		result := c.Agentaudit("import", format, rig.WriteFile(t, "log", text))
		assert.Zero(t, result.Exit, result.Stderr)
	}
	var actual []string
	for _, r := range readFirstRecords(t, c, len(expected)) {
		actual = append(actual, formatInputID(r))
	}
	require.ElementsMatch(t, expected, actual)
}

func TestATimeWithoutAZoneIsReportedAndKept(t *testing.T) {
	t.Parallel()
	const zoneless, message = "2026-09-21 14:13:20.123", "has no time zone: log it in RFC 3339 with a zone"
	texts := map[string]string{}
	for format, line := range sourceLines {
		if strings.Contains(line, "TIME") {
			texts[format] = formatSourceLine(format, 1, zoneless)
		}
	}
	c := startTailingCollector(t, texts)
	for format := range texts {
		rejected := c.Agentaudit("import", format, rig.WriteFile(t, "log", formatSourceLine(format, 2, zoneless)))
		assert.NotZero(t, rejected.Exit, format)
		assert.Regexp(t, `log:1: \w+ "`+zoneless+`" `+message+".*Nothing was imported", rejected.Stderr)

		mixed := c.Agentaudit("import", format, rig.WriteFile(t, "log", formatSourceLine(format, 3, "2026-09-21T14:13:20Z")+formatSourceLine(format, 4, zoneless)))
		assert.Equal(t, 1, mixed.Exit, format)
		assert.Regexp(t, `log:2: \w+ "`+zoneless+`" `+message, mixed.Stderr)
		assert.Contains(t, mixed.Stdout, "2 recorded, 0 unreadable")
	}
	var actual, expected []string
	for _, r := range readFirstRecords(t, c, 3*len(texts)) {
		actual = append(actual, formatInputID(r)+" occurred="+r.Get("occurred").Str()+" invalid="+r.Get("attributes", "agentaudit.invalid_time").Str())
	}
	for format := range texts {
		expected = append(expected, format+" 1 imported=false occurred= invalid="+zoneless,
			format+" 3 imported=true occurred=2026-09-21T14:13:20.000000000Z invalid=", format+" 4 imported=true occurred= invalid="+zoneless)
	}
	assert.ElementsMatch(t, expected, actual)
	assert.Equal(t, 1, strings.Count(c.Log(), message), "the collector logs the fix once for all tailed files")
}
