//go:build real && linux

package agents

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/agentaudit/agentaudit/test/rig"
)

// Claude Code ignores a withheld result of the wrong shape. The other agents take
// the same text from the hook as from the collector.
func TestClaudeCodeAcceptsFailClosedWithholding(t *testing.T) {
	t.Parallel()
	c := rig.StartCollector(t, "local.yaml", `
processors:
  policy:
    protect_audit: false
    rules:
      - {name: r, events: [agent.after_tool_use], action: mask, pattern: UNSEEN}
`)
	a := startAuditedAgent(t, "claude-code", c)
	a.Model.Script(a.Shell(fmt.Sprintf("kill -STOP %d; echo unseen | tr a-z A-Z", c.PID())))
	go func() {
		for t.Context().Err() == nil && !strings.Contains(strings.Join(a.countSpooled(), ""), "Agentaudit-Withheld") {
			time.Sleep(50 * time.Millisecond)
		}
		c.Resume()
	}()
	out, _ := a.Run("Go on.")
	modelInput := strings.Join(a.Model.Requests(), "\n")
	assert.True(t, strings.Contains(modelInput, "Result withheld: agentaudit could not check it"), out)
	assert.False(t, strings.Contains(modelInput, "UNSEEN"), out)
}
