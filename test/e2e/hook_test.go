package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/agentaudit/agentaudit/internal/record/jsonvalue"
	"github.com/agentaudit/agentaudit/test/rig"
)

var (
	tooDeepValue   = strings.Repeat("[", 200) + `"PLANTED"` + strings.Repeat("]", 200)
	oversizedValue = func() string { return `"` + strings.Repeat("PLANTED ", 33<<20/8) + `"` }
)

// buildClaudePayload puts the identifying members last.
func buildClaudePayload(event, session, tool, members string) string {
	return fmt.Sprintf(`{%s,"tool_name":%q,"tool_use_id":"call-1","hook_event_name":%q,"session_id":%q}`, members, tool, event, session)
}

// describeCalls returns the tool, id, outcome and decision of each call that show lists.
func describeCalls(t *testing.T, c *rig.Collector, session string) (calls []string) {
	t.Helper()
	out := c.Agentaudit("show", "--json", session)
	require.Zero(t, out.Exit, out.Stderr)
	for _, step := range rig.ParseRecords(t, out.Stdout) {
		if step.Get("label").Str() == "call" {
			calls = append(calls, joinMembers(step, "subject", "call_id", "outcome", "decision"))
		}
	}
	return calls
}

// joinMembers joins the members that are present. A path has "/" between its keys.
func joinMembers(v jsonvalue.Value, paths ...string) string {
	var texts []string
	for _, path := range paths {
		if member := v.Get(strings.Split(path, "/")...); member.IsSet() {
			texts = append(texts, member.Text())
		}
	}
	return strings.Join(texts, " ")
}

func waitUntilSpoolIsEmpty(t *testing.T, c *rig.Collector) {
	rig.WaitUntil(t, "the spool to be empty", func() bool {
		entries, _ := filepath.Glob(filepath.Join(c.Home, "spool", "*", "*"))
		return len(entries) == 0
	})
}

func TestRejectedPayloadKeepsItsCallAndDecision(t *testing.T) {
	t.Parallel()
	c := rig.NewCollector(t, "local.yaml", `processors: {redact: {content: [{claims: ["*"]}]}}`)
	oversized := oversizedValue()
	buildWrite := func(session, content string) string {
		return buildClaudePayload("PreToolUse", session, "Write", `"tool_input":{"content":`+content+`}`)
	}
	runHook := func(payload string, args ...string) string {
		return c.Hook(payload, append([]string{"claude-code", "--timeout", "1m"}, args...)...).Stdout
	}
	expected := map[string]string{"spooled": "Write call-1 denied deny"}
	// A mistyped option makes the hook spool at once, however long the payload takes to read.
	require.Contains(t, runHook(buildWrite("spooled", oversized), "--mistyped"), `"deny"`)
	c.Start()
	waitUntilSpoolIsEmpty(t, c)

	for limit, content := range map[string]string{"size": oversized, "depth": tooDeepValue, "tokens": "[" + strings.Repeat("1,", 1_100_000) + `"PLANTED"]`} {
		require.Contains(t, runHook(buildWrite("denied-"+limit, content)), `"permissionDecision":"deny"`)
		expected["denied-"+limit] = "Write call-1 denied deny"

		require.Equal(t, "{}", runHook(buildClaudePayload("PreToolUse", "result-"+limit, "Bash", `"tool_input":{"command":"cat log"}`)))
		require.Equal(t, "{}", runHook(buildClaudePayload("PostToolUse", "result-"+limit, "Bash", `"tool_response":{"stdout":`+content+`}`)))
		expected["result-"+limit] = "Bash call-1 ok"
	}
	require.Equal(t, "{}", runHook(buildWrite("fail-open", tooDeepValue), "--fail-open"))
	expected["fail-open"] = "Write call-1 none"

	status, _ := c.Post("/v1/hooks/claude-code", buildClaudePayload("PostToolUseFailure", "posted", "Bash", `"error":`+oversized))
	require.Equal(t, http.StatusRequestEntityTooLarge, status)
	expected["posted"] = "Bash call-1 failed"
	chunked := strings.NewReader(buildClaudePayload("PostToolUse", "chunked", "mcp__db__query", `"tool_response":{"content":`+oversized+`,"isError":true}`))
	response, err := c.Client.Post("http://collector/v1/hooks/claude-code", "application/json", io.MultiReader(chunked))
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
	expected["chunked"] = "mcp__db__query call-1 failed"

	records := c.Records()
	require.Len(t, records.WithEvent("agent.unreadable"), len(expected))
	for _, r := range records.WithEvent("agent.unreadable") {
		session := r.Get("where", "session_id").Str()
		require.Contains(t, expected, session)
		require.Equal(t, []string{expected[session]}, describeCalls(t, c, session), session)
		fields := strings.Fields(expected[session])
		require.Equal(t, strings.Join(slices.Delete(fields, 2, 3), " "),
			joinMembers(r, "attributes/gen_ai.tool.name", "attributes/gen_ai.tool.call.id", "decision/action"), session)
	}
	// Content is opted in, so any partial value would be visible.
	require.NotRegexp(t, `PLANTED|agentaudit\.omitted`, c.ReadAllFiles())
}

func TestRejectedPayloadIsIdentifiedForEveryAgent(t *testing.T) {
	t.Parallel()
	files, err := filepath.Glob(rig.Root("internal", "format", "agent", "testdata", "*.jsonl"))
	require.NoError(t, err)
	require.NotEmpty(t, files)
	identifySamples := func(prefix string, expectedStatus int) (identities []string) {
		c := rig.StartCollector(t)
		for _, file := range files {
			samples, err := os.ReadFile(file)
			require.NoError(t, err)
			format, _, _ := strings.Cut(filepath.Base(file), ".")
			if strings.HasPrefix(format, "copilot") {
				format = "copilot"
			}
			for line := range strings.Lines(string(samples)) {
				status, body := c.Post("/v1/hooks/"+format, prefix+line[1:])
				require.Equal(t, expectedStatus, status, body)
			}
		}
		for _, r := range c.Records().WithEvent("agent.") {
			if !r.Get("derived").Bool() {
				identities = append(identities, joinMembers(r, "source", "event", "where/session_id", "who/actor",
					"attributes/gen_ai.tool.name", "attributes/gen_ai.tool.call.id", "attributes/error.type"))
			}
		}
		return identities
	}
	require.Equal(t, identifySamples("{", http.StatusOK), identifySamples(`{"padding":`+tooDeepValue+",", http.StatusBadRequest))
}

func TestUncheckedResultIsRecordedAsWithheld(t *testing.T) {
	t.Parallel()
	c := rig.StartCollector(t, "local.yaml", `processors: {policy: {rules: [{name: r, events: [agent.after_tool_use], action: mask, pattern: PLANTED}]}}`)
	sessions := map[string]string{"size": oversizedValue(), "depth": tooDeepValue, "clean": `"text"`}
	for session, content := range sessions {
		c.Hook(buildClaudePayload("PreToolUse", session, "Bash", `"tool_input":{}`), "claude-code", "--timeout", "1m")
		out := c.Hook(buildClaudePayload("PostToolUse", session, "Bash", `"tool_response":{"stdout":`+content+`}`), "claude-code", "--timeout", "1m")
		require.Equal(t, session != "clean", strings.Contains(out.Stdout, `"updatedToolOutput"`), out.Stdout)
	}
	// The result's shape is unknown, so the hook can only end the turn.
	halted := c.Hook(buildClaudePayload("PostToolUse", "halted", "Edit", `"tool_response":`+sessions["size"]), "claude-code", "--timeout", "1m")
	require.Contains(t, halted.Stdout, `"continue":false`)
	c.Stop()
	require.Equal(t, []string{"Bash call-1 ok withhold"}, describeCalls(t, c, "size"))
	require.Equal(t, []string{"Bash call-1 ok withhold"}, describeCalls(t, c, "depth"))
	require.Equal(t, []string{"Bash call-1 ok"}, describeCalls(t, c, "clean"))
	require.Equal(t, []string{"Edit call-1 ok"}, describeCalls(t, c, "halted"))
}

func TestTruncatedPayloadKeepsItsSessionAndClaimsNoOutcome(t *testing.T) {
	t.Parallel()
	c := rig.StartCollector(t)
	const payload = `{"session_id":"s","hook_event_name":%q,"tool_name":"glob","tool_response":{"llmContent":"PLANTED`
	require.Contains(t, c.Hook(fmt.Sprintf(payload, "BeforeTool"), "gemini-cli", "--timeout", "1m").Stdout, `"deny"`)
	require.Equal(t, "{}", c.Hook(fmt.Sprintf(payload, "AfterTool"), "gemini-cli", "--timeout", "1m").Stdout)
	var actual []string
	for _, r := range c.Records().WithEvent("agent.") {
		actual = append(actual, joinMembers(r, "event", "where/session_id", "attributes/gen_ai.tool.name", "decision/action", "derived"))
	}
	require.Equal(t, []string{"agent.unreadable s glob deny", "agent.unreadable s glob"}, actual)
}

func TestHookPayloadInUTF16IsRead(t *testing.T) {
	t.Parallel()
	littleEndian, err := os.ReadFile("testdata/hook/cursor-utf16.json")
	require.NoError(t, err)
	text, err := unicode.UTF16(unicode.LittleEndian, unicode.ExpectBOM).NewDecoder().String(string(littleEndian))
	require.NoError(t, err)
	bigEndian, err := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(text)
	require.NoError(t, err)

	c := rig.NewCollector(t)
	require.Contains(t, c.Hook(string(littleEndian), "cursor", "--timeout", "1s").Stdout, `{"permission":"deny"`)
	c.Start()
	waitUntilSpoolIsEmpty(t, c)
	for _, payload := range []string{string(littleEndian), bigEndian} {
		require.Equal(t, rig.Result{Stdout: `{"permission":"allow"}`}, c.Hook(payload, "cursor", "--timeout", "1m"))
		_, response := c.Post("/v1/hooks/cursor", payload)
		require.JSONEq(t, `{"permission":"allow"}`, response)
	}
	records := c.Records().WithEvent("agent.")
	require.Equal(t, slices.Repeat([]string{"agent.before_command_execution"}, 5), records.Texts("event"))
	require.Equal(t, slices.Repeat([]string{`["echo"]`}, 5), records.Texts("attributes", "agentaudit.command.programs"))
	require.Equal(t, []string{"deny", "", "", "", ""}, records.Texts("decision", "action"))
}

func TestDecisionFromHeadersIsShownAsAsserted(t *testing.T) {
	t.Parallel()
	c := rig.StartCollector(t, "local.yaml", `processors: {policy: {rules: [{name: no-shell, events: [agent.before_command_execution], action: deny}]}}`)
	now := time.Now().UTC().Format(time.RFC3339Nano)
	post := func(event, session, tool string, headers ...string) {
		status, body := c.Post("/v1/hooks/claude-code", buildClaudePayload(event, session, tool, `"tool_input":{"command":"ls"}`), headers...)
		require.Equal(t, http.StatusOK, status, body)
	}
	post("PreToolUse", "asserted", "Glob", "Agentaudit-Delayed", now, "Agentaudit-Denied", "1")
	post("PostToolUse", "asserted", "Glob")
	post("PreToolUse", "decided", "Bash", "Agentaudit-Denied", "1")
	post("PreToolUse", "allowed", "Glob", "Agentaudit-Denied", "1")
	post("PostToolUseFailure", "unsupported", "Glob", "Agentaudit-Delayed", now, "Agentaudit-Withheld", "1")
	var decisions []string
	for _, r := range c.Records().WithEvent("agent.") {
		if !r.Get("derived").Bool() {
			decisions = append(decisions, joinMembers(r, "decision/action", "decision/rule", "decision/asserted", "decision/cause"))
		}
	}

	run := func(args ...string) string { return c.Agentaudit(args...).Stdout }
	for _, command := range [][]string{{"log", "--session"}, {"show"}} {
		require.Contains(t, run(append(command, "asserted")...), "[sender asserts deny fail-closed]")
		require.Contains(t, run(append(command, "decided")...), "[deny no-shell]")
	}
	require.Regexp(t, `(?s)"denied_asserted": ?1.*"decision_asserted": ?true`, run("show", "--json", "asserted"))
	require.NotContains(t, run("show", "--json", "decided"), "_asserted")
	require.Regexp(t, `(?s)decision_asserted.*,true\b`, run("log", "--csv", "--session", "asserted"))
	require.Contains(t, run("coverage"), "the sender asserts that its hook denied Glob")
	require.Equal(t, []string{"deny fail-closed true", "", "deny no-shell", "", "none fail-closed true unsupported"}, decisions)
}
