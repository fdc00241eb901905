package policy_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestProtectAuditExpandsAgentVariables(t *testing.T) {
	p := compilePolicy(t)
	for _, path := range []string{
		"$CLAUDE_CONFIG_DIR/settings.json", "$CODEX_HOME/hooks.json", "$COPILOT_HOME/hooks", "$HERMES_HOME/config.yaml",
		"$QWEN_HOME/settings.json", "$GEMINI_CLI_HOME/.gemini/settings.json", "$OPENCLAW_STATE_DIR/agentaudit", "$OPENCLAW_CONFIG_PATH",
	} {
		_, decision := decidePayload(t, p, "claude-code", shellCall("rm -r "+path))
		assert.Equal(t, "protect-audit", decision.Get("rule").Str(), path)
	}
}
