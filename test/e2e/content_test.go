package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/internal/schema"
	"github.com/agentaudit/agentaudit/test/rig"
)

// generateMarkedClaims gives each claim of the event a value of its type, with a marker in all content.
func generateMarkedClaims(claims []schema.Claim) string {
	members := []string{`"unknown":{"PLANTED":"PLANTED"}`}
	for _, c := range claims {
		text := `"x"`
		switch {
		case c.Class == schema.List:
			text = "[" + generateMarkedClaims(c.Members) + "]"
		case c.Class == schema.Command:
			text = `"echo PLANTED"`
		case c.Class == schema.Counts:
			text = `{"input_tokens":1,"note":"PLANTED"}`
		case c.Class == schema.Endpoint:
			text = `"https://PLANTED@example.com/PLANTED?PLANTED"`
		case c.Class.IsContent():
			text = `{"a":"PLANTED","b":["PLANTED",{"PLANTED":["PLANTED"]}],"PLANTED key":1}`
		case c.Type&schema.Number != 0:
			text = "1"
		case c.Type == schema.Boolean:
			text = "true"
		}
		members = append(members, `"`+c.Name+`":`+text)
	}
	return "{" + strings.Join(members, ",") + "}"
}

func requireSchema(t *testing.T, store string) {
	t.Helper()
	schema, err := jsonschema.NewCompiler().Compile(rig.Root("docs", "record.schema.json"))
	require.NoError(t, err)
	for line := range strings.Lines(rig.ReadTree(t, store, func(path string) bool { return strings.HasSuffix(path, ".jsonl.zst") })) {
		parsed, err := jsonschema.UnmarshalJSON(strings.NewReader(line))
		require.NoError(t, err)
		require.NoError(t, schema.Validate(parsed), line)
	}
}

func TestEveryEventIsRedactedAndMatchesTheSchema(t *testing.T) {
	t.Parallel()
	c := rig.StartCollector(t)
	var lines []string
	for _, e := range schema.Events() {
		if e.Kind() != schema.Collector && e.Name != e.Kind().Unreadable() {
			lines = append(lines, `{"event":"`+e.Name+`","PLANTED":"PLANTED","what":`+generateMarkedClaims(e.Claims)+`}`, `{"event":"`+e.Name+`"}`)
		}
	}
	out := c.Agentaudit("import", "draft", rig.WriteFile(t, "all.jsonl", strings.Join(lines, "\n")))
	require.Zero(t, out.Exit, out.Stderr)
	// The journal is trimmed at shutdown, so it is read first.
	c.Kill()
	require.Contains(t, c.ReadAllFiles(), "agent.tool_batch_completion")
	require.NotContains(t, c.ReadAllFiles(), "PLANTED")
	c.Start()
	records := c.Records()
	require.Len(t, records, len(lines)+len(records.WithEvent("collector.")))
	require.NotContains(t, c.ReadAllFiles(), "PLANTED")
	requireSchema(t, c.Store())
}

func TestEverySampleFollowsTheSchema(t *testing.T) {
	t.Parallel()
	c := rig.StartCollector(t)
	samples, err := filepath.Glob(rig.Root("internal", "format", "*", "*", "testdata", "*"))
	require.NoError(t, err)
	hookSamples, err := filepath.Glob(rig.Root("internal", "format", "*", "testdata", "*"))
	require.NoError(t, err)
	samples = append(samples, hookSamples...)
	imported := 0
	for _, sample := range samples {
		format := regexp.MustCompile(`^(claude-code|gemini-cli|qwen-code|[a-z]+)`).FindString(filepath.Base(sample))
		if info, err := os.Stat(sample); err == nil && !info.IsDir() && !strings.Contains(sample, "golden") && c.Agentaudit("import", format, sample).Exit < 2 {
			imported++
		}
	}
	require.Greater(t, imported, 16)
	c.Stop()
	requireSchema(t, c.Store())
}

func TestContentIsOptedInByClaimAndCondition(t *testing.T) {
	t.Parallel()
	c := rig.StartCollector(t, "local.yaml", `
processors:
  redact:
    content:
      - claims: [command]
      - claims: [tool_input]
        when: log.body["tool_name"] == "Grep"`)
	for _, call := range []string{
		`"tool_name":"Bash","tool_input":{"command":"TOKEN=hunter2 make deploy"}`, `"tool_name":"Grep","tool_input":{"pattern":"needle"}`,
	} {
		status, _ := c.Post("/v1/hooks/claude-code", `{"session_id":"s","hook_event_name":"PreToolUse",`+call+`}`)
		require.Equal(t, http.StatusOK, status)
	}
	records := c.Records().WithEvent("agent.")
	require.Regexp(t, `^hmac:\S+$`, records[0].Get("what", "tool_input", "command").Str())
	require.Regexp(t, `^TOKEN=hmac:\S+ make deploy$`, records[1].Get("what", "command").Str())
	require.Equal(t, "needle", records[2].Get("what", "tool_input", "pattern").Str())
	require.NotContains(t, c.ReadAllFiles(), "hunter2")
}
