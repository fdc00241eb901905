package e2e

import (
	"encoding/json"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/agentaudit/agentaudit/test/rig"
)

func TestInvalidInputIsRejectedAndRecorded(t *testing.T) {
	t.Parallel()
	c := rig.StartCollector(t)
	cases := []struct {
		payload, cause string
		status         int
	}{
		{"PLANTED", "invalid JSON at byte 0", http.StatusBadRequest},
		{"", "empty", http.StatusBadRequest},
		{`{"prompt":"PLANTED`, "cut short", http.StatusBadRequest},
		{`{"a":` + strings.Repeat("[", 1_000_000), "limit of 128 levels", http.StatusBadRequest},
	}
	for _, tc := range cases {
		status, responseBody := c.Post("/v1/hooks/claude-code", tc.payload)
		require.Equal(t, tc.status, status)
		require.Contains(t, responseBody, tc.cause)
	}
	huge := c.Hook(`{"hook_event_name":"PreToolUse","prompt":"`+strings.Repeat("x", 32<<20)+`"}`, "claude-code", "PreToolUse")
	require.Contains(t, huge.Stdout+huge.Stderr, "limit of 32 MiB")
	status, _ := c.Post("/v1/hooks/draft", formatDraftCall("after"))
	require.Equal(t, http.StatusOK, status)

	records := c.Records()
	unreadable := records.WithEvent("agent.unreadable")
	require.Len(t, unreadable, len(cases)+1)
	for i, tc := range cases {
		require.Contains(t, unreadable[i].Get("what", "cause").Str(), tc.cause)
		require.Contains(t, unreadable[i].Get("what", "digest").Str(), "hmac:")
		size, _ := unreadable[i].Get("what", "size").Int()
		require.EqualValues(t, len(tc.payload), size)
	}
	require.Len(t, records.WithEvent("agent.before_tool_use"), 2)
	require.NotContains(t, c.ReadAllFiles(), "PLANTED")
}

func TestControlCharactersAreEscapedInTheStoreAndTheTerminal(t *testing.T) {
	t.Parallel()
	c := rig.StartCollector(t, "local.yaml", `processors: {redact: {content: [{claims: ["*"]}]}}`)
	const forged = "x\"}\n{\"event\": \"agent.session_end\", \"seq\": 2}\r\n\x1b]0;title\a\x1b[2J\u009b31m\u202e"
	quoted, err := json.Marshal(forged)
	require.NoError(t, err)
	status, _ := c.Post("/v1/hooks/draft", strings.ReplaceAll(
		`{"event":"agent.before_tool_use","what":{"session_id":F,"tool_name":F,"tool_input":{F:F}}}`, "F", string(quoted)))
	require.Equal(t, http.StatusOK, status)

	records := c.Records().WithEvent("agent.")
	require.Equal(t, []string{forged}, records.Texts("what", "session_id"))
	require.Contains(t, records[0].Get("what", "tool_input").Text(), "title")
	for _, args := range [][]string{{"log"}, {"log", "--json"}, {"verify"}} {
		out := c.Agentaudit(args...)
		require.Zero(t, out.Exit, out.Stderr)
		require.False(t, strings.ContainsAny(out.Stdout+out.Stderr, "\x1b\a\r\u009b\u202e"), "%v: %q", args, out.Stdout)
		if args[0] == "log" {
			require.Contains(t, out.Stdout, "before_tool_use")
		}
	}
}

func TestImportReadsFilesAsTheyAreSaved(t *testing.T) {
	t.Parallel()
	c := rig.StartCollector(t)
	one, two := formatDraftCall("résumé"), formatDraftCall("b")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(one + "\r\n" + two + "\r\n")
	require.NoError(t, err)
	files := []string{one + "\n" + two, "\ufeff" + one + "\r\n\r\n" + two + "\r\n", "[" + one + ",\n" + two + "]", utf16}
	path := rig.WriteFile(t, "in.jsonl", "")
	for _, text := range files {
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		out := c.Agentaudit("import", "draft", path)
		require.Zero(t, out.Exit, out.Stderr)
		require.Contains(t, out.Stdout, "2 recorded")
	}
	mixed := c.Agentaudit("import", "draft", rig.WriteFile(t, "in.jsonl", "\n{broken\n"+`{"event":"host.process_exit","what":{"process_id":1}}`))
	require.Equal(t, 1, mixed.Exit)
	require.Contains(t, mixed.Stderr, "in.jsonl:2: invalid JSON")
	require.Equal(t, 2, c.Agentaudit("import", "nope", "-").Exit)
	require.Contains(t, requireExitStatus(t, c, 2, "import", "draft", rig.WriteFile(t, "in.jsonl", one), rig.WriteFile(t, "in.jsonl.1.gz", "\x1f\x8b")), "gzip -dc FILE")

	records := c.Records()
	require.Len(t, records.WithEvent("host.process_exit"), 1)
	calls := records.WithEvent("agent.before_tool_use")
	require.Len(t, calls, 2*len(files))
	for i, r := range calls {
		require.Equal(t, calls[i%2].Get("id").Str(), r.Get("id").Str(), "the same file keeps its ids")
		require.True(t, r.Get("via", "imported").Bool())
		require.Equal(t, "none", r.Get("who", "assurance").Str(), "the importer is not the user")
	}
	require.NotEqual(t, calls[0].Get("id").Str(), calls[1].Get("id").Str())

	stopped := c.Agentaudit("import", "draft", "-")
	require.Equal(t, 2, stopped.Exit)
	require.Contains(t, stopped.Stderr, "no collector answers")
}

func TestUnsafeConfigurationsDoNotStart(t *testing.T) {
	t.Parallel()
	for config, cause := range map[string]string{
		`receivers: {agent_hook: {http: {endpoint: "127.0.0.1:0"}}}`:                        "without authentication",
		`service: {pipelines: {logs: {processors: [claims, identity, hashchain, redact]}}}`: "redact comes after hashchain",
		`processors: {redact: {content: [{claims: [promt]}]}}`:                              `"promt" is not content`,
	} {
		c := rig.NewCollector(t, "local.yaml", config)
		require.False(t, c.TryStart())
		require.Contains(t, c.Log(), cause)
	}
}

func TestAFileInTheWrongFormatIsNotImported(t *testing.T) {
	t.Parallel()
	c := rig.StartCollector(t)
	out := c.Agentaudit("import", "kong", rig.WriteFile(t, "calls.jsonl", strings.Repeat(`{"hook_event_name":"Stop"}`+"\n", 30)))
	require.Equal(t, 2, out.Exit)
	require.Contains(t, out.Stderr, "does not look like kong, so nothing was imported")
	require.Empty(t, c.Records().WithEvent("gateway."))
}
