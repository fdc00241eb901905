//go:build real && linux

package ui

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/internal/analysis/query/querytest"
	"github.com/agentaudit/agentaudit/test/rig"
	"github.com/agentaudit/agentaudit/test/rig/browser"
)

func TestImportedSessionsRenderWithTheirMissingClaims(t *testing.T) {
	s := querytest.New(t, rig.TempDir(t))
	c := s.NewChain("edge", time.Now().Add(-time.Minute))
	for _, agent := range []string{"claude-code", "codex", "copilot", "cursor", "gemini-cli", "hermes", "openclaw", "qwen-code"} {
		for range 100 {
			c.AddJSON(fmt.Sprintf(`{"event": "agent.session_start", "source": %q, "via": {"imported": true}, "where": {"session_id": "s1"}}`, agent))
		}
	}
	c.AddJSON(`{"event": "gateway.before_request_forwarding", "source": "kong", "attributes": {"gen_ai.tool.name": "export"}, "who": {"on_behalf_of": "intern"}}`)
	s.Seal(c)

	b := openStore(t, s)
	b.Navigate("sessions?q=export&in=tool")
	require.Contains(t, b.Text("#results"), "name no session: 1.")
	b.Navigate("session?id=s1")
	require.Contains(t, b.Text(".title"), "show the import time")
	b.Navigate("coverage")
	takeScreenshot(t, b, "coverage-of-every-agent")
	require.Contains(t, b.Text(".finding"), "intern")
	require.LessOrEqual(t, browser.Eval[int](b, `Math.round(document.querySelector(".matrix thead th:last-child").getBoundingClientRect().right)`), 1440)
}
