package agent_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/internal/format"
	"github.com/agentaudit/agentaudit/internal/format/formattest"
	"github.com/agentaudit/agentaudit/internal/record"
	"github.com/agentaudit/agentaudit/internal/schema"
)

func decodeRecords(f *format.Format, payload string) (all []record.Record) {
	logs, _ := formattest.DecodePayload(f, payload, nil)
	for r := range record.All(logs) {
		all = append(all, r)
	}
	return all
}

func decodeLines(f *format.Format, payload string) string {
	logs, _ := formattest.DecodePayload(f, payload, nil)
	return string(formattest.FormatLines(logs))
}

// shellCalls has each agent's payload before a shell command, around the tool's input.
var shellCalls = map[*format.Format]string{
	claudeCode: `{"session_id":"s","hook_event_name":"PreToolUse","tool_name":"Bash","tool_input":%s}`,
	codex:      `{"session_id":"s","hook_event_name":"PreToolUse","tool_name":"Bash","tool_input":%s}`,
	qwenCode:   `{"session_id":"s","hook_event_name":"PreToolUse","tool_name":"run_shell_command","tool_input":%s}`,
	geminiCLI:  `{"session_id":"s","hook_event_name":"BeforeTool","tool_name":"run_shell_command","tool_input":%s}`,
	copilot:    `{"event":"preToolUse","payload":{"sessionId":"s","toolName":"bash","toolArgs":%s}}`,
	cursor:     `{"conversation_id":"s","hook_event_name":"preToolUse","tool_name":"Shell","tool_input":%s}`,
	hermes:     `{"session_id":"s","hook_event_name":"pre_tool_call","tool_name":"terminal","tool_input":%s}`,
	openClaw:   `{"hook":"before_tool_call","ctx":{"sessionId":"s"},"event":{"toolName":"exec","params":%s}}`,
}

func TestPayloadEncodingVariants(t *testing.T) {
	const input = `{"command":"ls"}`
	large := strings.Repeat("x", 3<<20)
	for f, call := range shellCalls {
		payload := fmt.Sprintf(call, input)
		clean := decodeLines(f, payload)
		require.Contains(t, clean, `"tool_input": {"command": "ls"}`)
		for name, sent := range map[string]string{
			"a byte order mark": "\ufeff" + payload, "two, and CRLF": "\ufeff\ufeff" + payload + "\r\n",
			"JSON in a string": fmt.Sprintf(call, strconv.Quote(input)), "an unknown member": `{"new":[1],` + payload[1:],
		} {
			assert.Equal(t, clean, decodeLines(f, sent), "%s: %s", f.Name, name)
		}
		for sent, expected := range map[string]string{
			`null`: `{}`, `"ls -l"`: `{"input": "ls -l"}`, `"{ ls; }"`: `{"input": "{ ls; }"}`,
			`{"command":"a\ud83d"}`: "{\"command\": \"a\ufffd\"}", `{"command":"a\u0000b"}`: `{"command": "a\u0000b"}`,
			"{\"command\":\"a\x00\tb\"}": `{"command": "a\u0000\tb"}`, `{"command":"` + large + `"}`: `{"command": "` + large + `"}`,
		} {
			r := decodeRecords(f, fmt.Sprintf(call, sent))[0]
			assert.True(t, expected == r.Claim("tool_input").Text() && !r.Get(record.Missing).IsSet(), "%s: %.40q gave %.80q", f.Name, sent, r.Body().AsString())
		}
	}
}

func TestSenderIsIdentifiedThroughClaudeSettings(t *testing.T) {
	for _, name := range []string{"cursor.written", "copilot-cli", "copilot-vscode.written", "codex", "gemini-cli", "qwen-code"} {
		for line := range strings.Lines(readSample(t, name)) {
			logs, viaClaude := formattest.DecodePayload(claudeCode, line, nil)
			_, direct := formattest.DecodePayload(samples[name], line, nil)
			for r := range record.All(logs) {
				assert.Equal(t, samples[name].Name, r.Get(record.Source).Str(), line)
			}
			assert.Equal(t, direct.Call.Event, viaClaude.Call.Event, line)
		}
	}
}

func TestAmbiguousEventsAreClassifiedByPayload(t *testing.T) {
	other := schema.Agent.Other()
	for _, c := range []struct {
		inputFormat    *format.Format
		members, event string
	}{
		{geminiCLI, `"PreCompress","trigger":"auto"`, other},
		{geminiCLI, `"PreCompress","trigger":"manual"`, schema.BeforeContextCompaction},
		{geminiCLI, `"AfterModel","llm_response":{"candidates":[{}]}`, other},
		{geminiCLI, `"AfterModel","llm_response":{"candidates":[{"finishReason":"STOP"}]}`, schema.AfterModelResponse},
		{qwenCode, `"UserPromptSubmit","prompt":""`, other},
		{qwenCode, `"UserPromptSubmit","prompt":"go"`, schema.BeforePromptSubmit},
		{hermes, `"on_session_end"`, schema.AgentCompletion},
		{hermes, `"pre_llm_call"`, schema.BeforePromptSubmit},
		{hermes, `"post_approval_response","extra":{"choice":"once"}`, other},
		{claudeCode, `"NextYearsEvent"`, other},
	} {
		assert.Equal(t, c.event, decodeRecords(c.inputFormat, `{"session_id":"s","hook_event_name":`+c.members+`}`)[0].EventName(), c.members)
	}
}

func TestUnexecutedOpenClawCommandHasNoCommandEvent(t *testing.T) {
	const call = `{"hook":"after_tool_call","ctx":{"sessionId":"s"},"event":{"toolName":"exec","params":{"command":"ls"},"error":"e"%s}}`
	require.Len(t, decodeRecords(openClaw, fmt.Sprintf(call, "")), 1)
	require.Len(t, decodeRecords(openClaw, fmt.Sprintf(call, `,"result":{"details":{"aggregated":""}}`)), 2)
}

func TestPatchYieldsOneRecordPerFile(t *testing.T) {
	patched := func(body string) []record.Record {
		return decodeRecords(codex, `{"session_id":"s","cwd":"/p","hook_event_name":"PostToolUse","tool_name":"apply_patch",`+
			`"tool_input":{"command":`+strconv.Quote("*** Begin Patch\n"+body+"*** End Patch")+`}}`)
	}
	var actual []string
	for _, r := range patched("*** Add File: a\n+1\n*** Update File: /b\n@@\n-2\n+3\n@@\n+4\n*** Update File: c\n*** Move to: ../d\n")[1:] {
		require.Equal(t, schema.AfterFileModification, r.EventName())
		actual = append(actual, fmt.Sprint(r.Get("agentaudit.file.change").Str(), " ", r.Get("file.path").Str(), " ", r.Claim("edits").Len()))
	}
	require.Equal(t, []string{"create /p/a 1", "edit /b 2", "delete /p/c 0", "create /d 0"}, actual)

	many := patched(strings.Repeat("*** Delete File: a\n", 1005))
	require.Len(t, many, 1002)
	require.JSONEq(t, `{"cause":"too_many_files","lost":5}`, many[1001].Body().AsString())
}
