package main

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// generateToolCalls returns Claude Code payloads of about 630 bytes. Each is a shell call,
// which is the most work: it also gives a command record. No two commands are
// alike, and a session lasts 200 calls.
func generateToolCalls(n int) []string {
	random := rand.New(rand.NewPCG(1, 2))
	uuid := func() string {
		return fmt.Sprintf("%08x-%04x-4%03x-a%03x-%012x", random.Uint32(), random.IntN(1<<16), random.IntN(1<<12), random.IntN(1<<12), random.Int64N(1<<48))
	}
	commands := []string{
		"go test ./internal/p%06d/... -run TestParse -count 1", "git diff --stat HEAD~%06d | tail -n 20 && git status",
		"grep -rn 'ticket-%06d' docs src | head -n 50 | sort -u", "npm run build -- --filter app-%06d && ls -l dist/assets",
	}
	var session, prompt string
	calls := make([]string, n)
	for i := range calls {
		if i%200 == 0 {
			session = uuid()
		}
		if i%10 == 0 {
			prompt = uuid()
		}
		command := fmt.Sprintf(commands[random.IntN(len(commands))], i)
		calls[i] = fmt.Sprintf(`{"session_id":"%s","transcript_path":"/home/dev/.claude/projects/-home-dev-project/%[1]s.jsonl",`+
			`"cwd":"/home/dev/project","prompt_id":"%s","permission_mode":"default","effort":{"level":"medium"},"model":"claude-sonnet-5-6",`+
			`"context_window":{"context_window_size":1000000},"hook_event_name":"PreToolUse","tool_name":"Bash",`+
			`"tool_input":{"command":%q,"description":"Check the state of the work in step number %06d"},"tool_use_id":"toolu_%016x%08x"}`,
			session, prompt, command, i, random.Uint64(), random.Uint32())
	}
	return calls
}

func joinLines(lines []string) string { return strings.Join(lines, "\n") + "\n" }

// generateLargeResults returns tool results of 3 MB.
func generateLargeResults(n int) []string {
	output := strings.Repeat(`ok  \texample.com/project/internal/package\t0.123s\n`, 3_000_000/52)
	var large []string
	for _, call := range generateToolCalls(n) {
		large = append(large, strings.Replace(call, `"PreToolUse"`, `"PostToolUse","tool_response":{"stdout":"`+output+`","stderr":""}`, 1))
	}
	return large
}
