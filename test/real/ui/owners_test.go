//go:build real && linux

package ui

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/internal/analysis/query/querytest"
	"github.com/agentaudit/agentaudit/test/rig"
	"github.com/agentaudit/agentaudit/test/rig/browser"
)

func TestWebUISeparatesOwnersRanksByEventTimeAndReportsMissingSegments(t *testing.T) {
	s := querytest.New(t, rig.TempDir(t))
	c := s.NewChain("desk", time.Now().Add(-time.Hour))
	firstSegment := s.Seal(c)
	for _, call := range [][2]string{{"alice", "Glob"}, {"bob", "Grep"}} {
		c.Now = c.Now.Add(time.Second)
		c.AddJSON(fmt.Sprintf(`{"event": "agent.before_tool_use", "source": "draft", "what": {"tool_name": %q},
			"where": {"session_id": "shared"}, "who": {"assurance": "os", "on_behalf_of": %q}}`, call[1], call[0]))
	}
	c.Now = c.Now.Add(time.Second)
	c.AddJSON(`{"event": "agent.session_start", "source": "draft", "via": {"imported": true}, "where": {"session_id": "untimed"}}`)
	lastSegment := s.Seal(c)

	b := openStore(t, s)
	require.Regexp(t, `(?s)bob.*alice.*untimed`, b.Text("#results"))

	b.Navigate("session?id=shared")
	require.Contains(t, b.Text("h1"), "Choose a session")
	takeScreenshot(t, b, "choose-an-owner")
	b.Follow(chromedp.Click(`a[href*="alice"]`))
	require.Contains(t, b.Text("main"), "Glob was called, and no result")
	require.NotRegexp(t, "bob|Grep", b.Text("main"))

	b.Navigate("coverage")
	b.Follow(chromedp.Click(`.finding a[href*="bob"]`))
	require.Contains(t, b.Text(selectedItem), "Grep")

	require.Empty(t, browser.Eval[string](b, `document.getElementById("alarm").textContent`))
	require.NoError(t, os.Chtimes(lastSegment, c.Now, c.Now))
	require.NoError(t, os.Remove(firstSegment))
	b.Navigate("sessions")
	require.Contains(t, b.Text("#alarm"), "seq 0 to 0 are not in the store")
}
