package agentcli

// A recipe runs one agent offline. {url} stands for the model and {work} for
// the working directory.
type recipe struct {
	tool                     string
	env                      string
	file, settings           string
	args                     string // Before the prompt.
	approved, unapproved     string // After it.
	approves, asks           string // In settings, where no argument does it.
	shellTool, shellArgument string
	subagentTool             string
}

const quiet = `
  // The tests check that this comment survives.
  "privacy": {"usageStatisticsEnabled": false},
  "general": {"enableAutoUpdate": false}
}
`

var recipes = map[string]recipe{
	"claude-code": {
		tool: "claude",
		env:  "ANTHROPIC_BASE_URL={url} ANTHROPIC_API_KEY=unused DISABLE_TELEMETRY=1 DISABLE_AUTOUPDATER=1 CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1",
		file: ".claude/settings.json", settings: "{}\n",
		args:      "--model sonnet --permission-mode default -p",
		approved:  "--allowedTools Bash,Read,Write,Edit,mcp__desk",
		shellTool: "Bash", shellArgument: "command", subagentTool: "Agent",
	},
	"codex": {
		tool: "codex",
		env:  "MODEL_KEY=unused",
		file: ".codex/config.toml", settings: `model = "gpt-5.5"
model_provider = "scripted"
check_for_update_on_startup = false

[analytics]
enabled = false

[model_providers.scripted]
name = "scripted"
base_url = "{url}/v1"
env_key = "MODEL_KEY"
wire_api = "responses"
`,
		args:     "exec --skip-git-repo-check",
		approved: "-s danger-full-access", unapproved: "-s read-only",
		shellTool: "exec_command", shellArgument: "cmd",
	},
	"copilot": {
		tool: "copilot",
		env:  "COPILOT_PROVIDER_BASE_URL={url}/v1 COPILOT_PROVIDER_API_KEY=unused COPILOT_MODEL=gpt-4.1 COPILOT_OFFLINE=true",
		file: ".copilot/settings.json", settings: "{}\n",
		args:      "--no-auto-update --disable-builtin-mcps -p",
		approved:  "--allow-all-tools",
		shellTool: "bash", shellArgument: "command", subagentTool: "task",
	},
	"gemini-cli": {
		tool: "gemini",
		env:  "GOOGLE_GEMINI_BASE_URL={url} GEMINI_API_KEY=unused GEMINI_CLI_TRUST_WORKSPACE=true",
		file: ".gemini/settings.json", settings: `{
  "security": {"auth": {"selectedType": "gemini-api-key"}},` + quiet,
		args: "-m gemini-2.5-pro -p",
		// With no command allowed, it would not offer the shell at all.
		approved: "--yolo", unapproved: "--allowed-tools run_shell_command(ls)",
		shellTool: "run_shell_command", shellArgument: "command",
	},
	"qwen-code": {
		tool: "qwen",
		env:  "OPENAI_BASE_URL={url}/v1 OPENAI_API_KEY=unused OPENAI_MODEL=scripted",
		file: ".qwen/settings.json", settings: `{
  "security": {"auth": {"selectedType": "openai"}},` + quiet,
		args:     "-p",
		approved: "--approval-mode yolo", unapproved: "--approval-mode default",
		shellTool: "run_shell_command", shellArgument: "command", subagentTool: "agent",
	},
	"openclaw": {
		tool: "openclaw",
		file: ".openclaw/openclaw.json", settings: `{
  "models": {"providers": {"scripted": {"baseUrl": "{url}/v1", "apiKey": "unused", "api": "openai-completions", "models": [{"id": "m", "name": "m"}]}}},
  "agents": {"defaults": {"workspace": "{work}", "skipBootstrap": true, "model": {"primary": "scripted/m"}}},
  "tools": {"toolSearch": false, "exec": {"security": "full", "ask": "off"}},
  "update": {"checkOnStart": false}
}
`,
		args:     "agent --local --agent main -m",
		approves: `"security": "full", "ask": "off"`, asks: `"security": "allowlist", "ask": "always"`,
		shellTool: "exec", shellArgument: "command",
	},
}
