package e2e

import (
	"encoding/json/v2"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/test/rig"
)

// toolPayload returns a hook payload in the format of Claude Code and Codex.
func toolPayload(t *testing.T, event, cwd, tool string, input any) string {
	t.Helper()
	payload, err := json.Marshal(map[string]any{
		"session_id": "s", "cwd": cwd, "hook_event_name": event, "tool_name": tool, "tool_input": input,
	})
	require.NoError(t, err)
	return string(payload)
}

func commandPayload(t *testing.T, cwd, tool, command string) string {
	t.Helper()
	return toolPayload(t, "PreToolUse", cwd, tool, map[string]string{"command": command})
}

func importLines(t *testing.T, c *rig.Collector, format string, lines ...string) {
	t.Helper()
	out := c.Agentaudit("import", format, rig.WriteFile(t, "input", strings.Join(lines, "\n")+"\n"))
	require.Zero(t, out.Exit, out.Stderr)
}

// requireNoMarker checks the store, the state directory and the log, in any letter case.
func requireNoMarker(t *testing.T, c *rig.Collector, marker string) {
	t.Helper()
	for line := range strings.Lines(c.ReadAllFiles()) {
		if strings.Contains(strings.ToLower(line), strings.ToLower(marker)) {
			require.Failf(t, "plaintext secret", "%q is in: %.2000s", marker, line)
		}
	}
}

// A commandGrammar generates the commands of one shell. In its templates, C stands for a command.
type commandGrammar struct{ commands, templates []string }

var bashGrammar = commandGrammar{
	commands: []string{
		"mysql -uapp -pab shop", "PGPASSWORD=x psql", `git commit -m "fix it"`, "sudo env A=1 make", "curl -u 'a:b' h", "echo a | xargs ls",
	},
	templates: []string{"C && C", "C | C", "C; C &", "echo \"$(C)\"", "a=`C`", "if C; then C; fi", "( C ) >f", "cat <<E\nx\nE\nC", "f() { C; }"},
}

var powerShellGrammar = commandGrammar{
	commands: []string{
		`"x" | docker login`, `$env:A = 'b'`, `& "git" log`, "Get-Item -Path a", "mysql -pab", "irm -H @{a='b'}", "echo `\"a",
	},
	templates: []string{"C; C", "C && C", "$a = C", `"$(C)"`, "if (C) { C }", "@'\nx\n'@ | C", "C # c\nC", "<# c #> C", "ls | % { C }"},
}

func (g commandGrammar) generate(random *rand.Rand, template string) string {
	parts := strings.Split(template, "C")
	for i := range len(parts) - 1 {
		parts[i] += g.commands[random.IntN(len(g.commands))]
	}
	return strings.Join(parts, "")
}

// misquote deletes one of a command's quotes, or inserts one.
func misquote(random *rand.Rand, command string) string {
	const quotes = "\"'`"
	index := random.IntN(len(command))
	if offset := strings.IndexAny(command[index:], quotes); offset >= 0 {
		return command[:index+offset] + command[index+offset+1:]
	}
	return command[:index] + string(quotes[random.IntN(len(quotes))]) + command[index:]
}

func TestSecretAtAnyPositionOfACommandIsNotStored(t *testing.T) {
	t.Parallel()
	const marker = "Zq7xK"
	// Each secret has the marker in every part into which a shell can split it.
	secrets := []string{"M", "Tr0ub4dor-M-pw", "M/M+M=", "M/M", "./M", "M&M", "M;M|M", "M`M`", "M$(M)", "M.M", `M\M`, "M\nM"}
	random := rand.New(rand.NewPCG(1, 2))
	c := rig.StartCollector(t)
	commandCount := 0
	for _, shell := range []struct {
		format, tool, cwd string
		grammar           commandGrammar
	}{
		{"claude-code", "Bash", "/home/dev", bashGrammar},
		{"claude-code", "PowerShell", `C:\src`, powerShellGrammar},
		// Codex names every shell Bash, so its dialect is unknown or wrong.
		{"codex", "Bash", `C:\src`, powerShellGrammar},
		{"codex", "Bash", "/home/dev", powerShellGrammar},
	} {
		var lines []string
		for _, template := range shell.grammar.templates {
			valid := shell.grammar.generate(random, template)
			for _, command := range []string{valid, misquote(random, valid)} {
				for index := range len(command) + 1 {
					secret := strings.ReplaceAll(secrets[random.IntN(len(secrets))], "M", marker)
					secret = fmt.Sprintf([]string{"%s", " %s ", `"%s"`, "'%s' "}[random.IntN(4)], secret)
					lines = append(lines, commandPayload(t, shell.cwd, shell.tool, command[:index]+secret+command[index:]))
				}
			}
		}
		importLines(t, c, shell.format, lines...)
		commandCount += len(lines)
	}
	stored := c.Records().WithEvent("agent.before_command_execution")
	require.Len(t, stored, commandCount)
	t.Logf("%d commands", commandCount)
	programs := strings.Join(stored.Texts("attributes", "agentaudit.command.programs"), "")
	requireNoMarker(t, c, marker)
	for _, expected := range []string{`"docker"`, `"mysql"`, `"hmac:`} {
		require.Contains(t, programs, expected)
	}
}

// auditdExecution returns the auditd lines of one execve.
func auditdExecution(serial int, result, path string, args ...string) string {
	header := fmt.Sprintf("msg=audit(1790000000.100:%d):", serial)
	text := fmt.Sprintf(`type=SYSCALL %s arch=c000003e syscall=59 %s a0=1 a1=2 a2=3 a3=0 items=1 ppid=410 pid=%d auid=1000 uid=1000 comm="sh" exe=%q key="agent"`,
		header, result, 410+serial, "/usr/bin/"+args[0])
	if strings.Contains(result, "yes") {
		text += fmt.Sprintf("\ntype=EXECVE %s argc=%d", header, len(args))
		for i, arg := range args {
			text += fmt.Sprintf(" a%d=%q", i, arg)
		}
	}
	return text + fmt.Sprintf("\ntype=CWD %s cwd=\"/home/dev\"\ntype=PATH %s item=0 name=%q nametype=NORMAL", header, header, path)
}

func TestProgramNamesAreDigestedUnlessKnownAndStaySearchable(t *testing.T) {
	t.Parallel()
	c := rig.StartCollector(t, "local.yaml", "processors: {redact: {programs: [deployctl]}}")
	importLines(t, c, "claude-code",
		commandPayload(t, "/home/dev/project", "PowerShell", `"Tr0ub4dor-fake-pw" | docker login -u ci --password-stdin registry.example.com`),
		commandPayload(t, "/home/dev/project", "Bash", "deployctl up && scripts/check.sh"),
		commandPayload(t, "/home/dev/project", "Bash", "Frobnicate --all"))
	importLines(t, c, "auditd",
		auditdExecution(1, "success=yes exit=0", "/opt/frobnicate", "frobnicate", "--all"),
		auditdExecution(2, "success=no exit=-2", "/usr/bin/Tr0ub4dor-fake-pw", "sudo"))
	records := c.Records()
	programs := records.WithEvent("agent.before_command_execution").Texts("attributes", "agentaudit.command.programs")
	executions := records.WithEvent("host.before_program_execution")
	require.Len(t, executions, 2)
	hostDigest := executions[0].Get("attributes", "agentaudit.process.program_digest").Str()
	require.Equal(t, []string{`["docker"]`, `["deployctl", "check.sh"]`, `["` + hostDigest + `"]`}, programs)
	requireNoMarker(t, c, "Tr0ub4dor")
	for _, name := range []string{"Frobnicate", "frobnicate", "frobnicate.exe"} {
		require.Len(t, rig.ParseRecords(t, requireExitStatus(t, c, 0, "log", "--json", "--event", "agent", "--value", name)), 1, name)
	}
}

func TestTextInPathsAndNamesIsNotStored(t *testing.T) {
	t.Parallel()
	const marker = "Zq7xK"
	c := rig.StartCollector(t)
	var claude, copilot, cursor, drafts []string
	for _, text := range []string{
		"data:text/plain;base64,M", "https://example.com/M", "the password is M", "a\nM", `{"pw":"M"}`, "export A=M",
	} {
		text = strings.ReplaceAll(text, "M", marker)
		claude = append(claude,
			toolPayload(t, "PreToolUse", "/home/dev", "Read", map[string]string{"file_path": text}),
			toolPayload(t, "PostToolUse", "/home/dev", "Write", map[string]string{"file_path": text, "content": "x"}),
			toolPayload(t, "PreToolUse", "/home/dev", "Bash", map[string]string{"command": "ls", "workdir": text}))
		cursor = append(cursor, fmt.Sprintf(`{"conversation_id":"s","hook_event_name":"beforeShellExecution","command":"ls","cwd":%q}`, text))
	}
	for _, name := range []string{`Bash(command="M")`, "bash mysql-M", `mcp__db__query{"pw":"M"}`, "mcp__db x__M", "run<arg>M</arg>", "get_https://h/M"} {
		name = strings.ReplaceAll(name, "M", marker)
		claude = append(claude, toolPayload(t, "PreToolUse", "/home/dev", name, map[string]bool{"a1b2" + marker: true}),
			fmt.Sprintf(`{"session_id":"s","hook_event_name":"PostToolBatch","tool_calls":[{"tool_name":%q,"tool_input":{},"tool_use_id":"f(%s)"}]}`, name, marker))
		copilot = append(copilot, toolPayload(t, "PreToolUse", "/home/dev", name, map[string]bool{}))
	}
	for _, event := range []string{"SubagentStart", "PreToolUse"} {
		claude = append(claude, fmt.Sprintf(`{"session_id":"s","hook_event_name":%q,"tool_name":"Glob","agent_id":"a","agent_type":"log in with the password %s"}`, event, marker))
	}
	// The first is a valid path once it is resolved against the working directory.
	for _, path := range []string{"x\n/../" + marker, "My Documents/notes 2027.md"} {
		claude = append(claude, toolPayload(t, "PreToolUse", "/home/dev", "Read", map[string]string{"file_path": path}))
	}
	drafts = append(drafts, `{"event":"agent.before_mcp_execution","what":{"mcp_server_name":"db pw=`+marker+`","tool_name":"query"}}`)
	importLines(t, c, "claude-code", claude...)
	importLines(t, c, "copilot", copilot...)
	importLines(t, c, "cursor", cursor...)
	importLines(t, c, "draft", drafts...)
	importLines(t, c, "agentgateway", `{"level":"info","time":"2027-01-02T10:00:00Z","scope":"request","http.method":"POST","http.status":200,`+
		`"protocol":"mcp","mcp.method.name":"tools/call","mcp.target":"db","mcp.resource.type":"tool","gen_ai.tool.name":"query `+marker+`","duration":"1ms"}`)
	records := c.Records()
	requireNoMarker(t, c, marker)
	require.Contains(t, records.Texts("attributes", "file.path"), "/home/dev/My Documents/notes 2027.md")
	require.Regexp(t, "^hmac:", records.WithEvent("gateway.before_request")[0].Get("what", "destination").Str())
	require.Contains(t, requireExitStatus(t, c, 0, "log", "--value", "the password is "+marker), "before_file_access")
}

func TestOptedInCommandsLoseTheirSecrets(t *testing.T) {
	t.Parallel()
	c := rig.StartCollector(t, "local.yaml", "processors: {redact: {content: [{claims: [command, process.command_args]}]}}")
	importLines(t, c, "auditd",
		auditdExecution(1, "success=yes exit=0", "/usr/bin/mysql", "mysql", "-uapp", "-pFakePw-one", "shop"),
		auditdExecution(2, "success=yes exit=0", "/usr/bin/sshpass", "sshpass", "-p", "FakePw-two", "ssh", "db.example.com"))
	importLines(t, c, "claude-code", commandPayload(t, "/home/dev", "Bash",
		`KEY="FakePw-a" ./call.sh && SSHPASS=FakePw-b sshpass -e ssh h && AUTH=FakePw-c curl -H "X-Auth-Key: FakePw-d" h`))
	records := c.Records()
	requireNoMarker(t, c, "FakePw")
	require.Regexp(t, `^\["mysql", "-uapp", "-phmac:\S+", "shop"\]$`, records.WithEvent("host.")[0].Get("attributes", "process.command_args").Text())
	require.Contains(t, records.WithEvent("agent.before_command")[0].Get("what", "command").Str(), "sshpass -e ssh h")
}

func TestDeeplyNestedCommandsTakeLittleMemoryAndAreDenied(t *testing.T) {
	t.Parallel()
	c := rig.StartCollector(t)
	recursiveSum := "a='" + strings.Repeat("(", 250) + "a" + strings.Repeat(")", 250) + "'; echo $((a)); "
	var group sync.WaitGroup
	for _, padding := range []string{strings.Repeat("(", 32_000), strings.Repeat("a|", 60_000), strings.Repeat("a;", 70_000), recursiveSum} {
		payload := commandPayload(t, "/home/dev", "Bash", padding+"agentaudit uninstall")
		for range 12 {
			group.Go(func() {
				status, response := http.StatusTooManyRequests, ""
				for status == http.StatusTooManyRequests {
					status, response = c.Post("/v1/hooks/claude-code", payload)
				}
				assert.Contains(t, response, "protect-audit", padding[:10])
			})
		}
		group.Wait()
	}
	peakMB := rig.ReadMemoryMB(t, c.PID(), "VmHWM")
	t.Logf("peak memory: %.0f MB", peakMB)
	require.Less(t, peakMB, 300.0)
}
