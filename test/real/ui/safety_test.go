//go:build real && linux

package ui

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/internal/analysis/query/querytest"
	"github.com/agentaudit/agentaudit/test/rig"
	"github.com/agentaudit/agentaudit/test/rig/browser"
)

func TestMarkupInAnyFieldStaysText(t *testing.T) {
	// The last character would reverse what follows it.
	const markup = `"'><img id=planted src=x onerror=alert(1)><script>alert(2)</script>&lt;?a=#` + "\u202e"
	shown := strings.ReplaceAll(markup, "\u202e", `\u202e`)
	quoted, err := json.Marshal(markup)
	require.NoError(t, err)

	// The records are signed here, since a collector would redact most of this.
	s := querytest.New(t, rig.TempDir(t))
	c := s.NewChain("edge", time.Now().Add(-time.Minute))
	events := []string{
		"agent.session_start", "agent.before_tool_use", "agent.subagent_start", "auth.scope_elevation",
		"gateway.before_request_forwarding", "host.before_program_execution", "host.before_file_modification", "collector.gap",
	}
	for _, event := range events {
		c.Now = c.Now.Add(time.Second)
		c.AddJSON(strings.NewReplacer("$", string(quoted), "EVENT", event).Replace(`{"event": "EVENT", "id": "EVENT", "source": $,
			"correlation_id": $, "missing": [$], "decision": {"action": $, "rule": $, "reason": $}, "via": {"receiver": $, "sender": $},
			"what": {$: $, "session_id": $, "tool_name": $, "tool_input": {$: $}, "file_path": $, "executable_path": $, "agent_type": $, "cause": $},
			"attributes": {$: [$], "gen_ai.tool.name": $, "gen_ai.tool.call.id": $, "mcp.method.name": "tools/call", "agentaudit.host.outcome": $},
			"where": {"cwd": $, "host": $, "session_id": $},
			"who": {"actor": $, "actor_chain": [$, $], "assurance": $, "mode": "impersonation", "on_behalf_of": $}}`))
	}
	s.Seal(c)

	b := openStore(t, s)
	staysText := func(selectors ...string) {
		t.Helper()
		for _, selector := range selectors {
			require.Contains(t, b.Text(selector), shown, selector)
		}
		require.Zero(t, browser.Eval[int](b, `document.querySelectorAll("#planted, body script, main img").length`))
		require.NotContains(t, b.Text("body"), "\u202e")
		require.LessOrEqual(t, browser.Eval[int](b, "document.documentElement.scrollWidth"), 1440)
	}
	staysText("#results")
	takeScreenshot(t, b, "markup-sessions")
	b.Follow(chromedp.Click(chromedp.CSS("#results a")))
	staysText("h1", ".identity", ".subject", ".findings")
	takeScreenshot(t, b, "markup-session")
	b.Do(chromedp.Focus(chromedp.CSS("[role=tree]")))
	for range events {
		staysText(".record dt", ".record dd", ".record .chain")
		b.Press(kb.ArrowDown)
	}
	b.Navigate("coverage")
	staysText(".finding", ".matrix thead")
	b.Navigate("session?id=none" + url.QueryEscape("<img id=planted>"))
	require.Contains(t, b.Text(".notice"), "none<img id=planted>")
}

func TestLoginLinkIsSingleUse(t *testing.T) {
	s := browser.WriteLongStore(t, 5)
	link := browser.Serve(t, rig.NewCollector(t).Command("agentaudit", "ui", "--store", s.Dir, "--key", s.KeyFile))
	page, _, _ := strings.Cut(link, "?")
	require.True(t, strings.HasPrefix(link, "http://127.0.0.1:"), link)

	first := browser.New(t, chromedp.Flag("host-resolver-rules", "MAP foreign.example 127.0.0.1"))
	for _, refused := range []string{page, page + "api/sessions", page + "?token=WRONG", strings.Replace(link, "127.0.0.1", "foreign.example", 1)} {
		require.Equal(t, http.StatusForbidden, first.Visit(refused), refused)
	}
	require.Equal(t, http.StatusOK, first.Visit(link))
	first.WaitForText("#results", "lead@example.com")
	require.NotContains(t, browser.Eval[string](first, "location.href + document.cookie"), "=")
	require.Equal(t, "TypeError", browser.Eval[string](first, `try { document.createElement("p").innerHTML = "<b>"; "allowed" } catch (e) { e.name }`),
		"the browser itself refuses to parse text as markup")

	second := browser.New(t)
	require.Equal(t, http.StatusForbidden, second.Visit(link))
	require.Contains(t, second.Text("body"), "has been used")
	require.Equal(t, http.StatusForbidden, second.Visit(page+"api/sessions"))

	neighbour := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if cookie := r.Header.Get("Cookie"); cookie != "" {
			t.Errorf("another port got the cookie %s", cookie)
		}
		_, _ = w.Write([]byte("hello"))
	}))
	defer neighbour.Close()
	require.Equal(t, http.StatusOK, first.Visit(neighbour.URL))
	require.Equal(t, http.StatusOK, first.Visit(link), "its own browser may use the link again")
}

func TestSegmentAlteredWhileTheUIIsOpenIsReported(t *testing.T) {
	s := querytest.New(t, rig.TempDir(t))
	c := s.NewChain("edge", time.Now().Add(-time.Minute))
	var segment string
	for _, tool := range []string{"genuine_tool", "altered_tool"} {
		c.Now = c.Now.Add(time.Second)
		c.AddJSON(`{"event": "agent.before_tool_use", "id": "` + tool + `", "what": {"tool_name": "` + tool + `"}, "where": {"session_id": "s"}}`)
		segment = s.Seal(c)
	}
	b := openStore(t, s)
	b.WaitForText("#verdict", "Intact")
	require.Contains(t, b.Text("main"), "altered_tool")

	s.Corrupt(segment)
	b.Navigate("session?id=s")
	require.Contains(t, b.Text("#alarm"), "records may be missing")
	require.Contains(t, b.Text("main"), "genuine_tool")
	require.NotContains(t, b.Text("main"), "altered_tool")
	b.WaitForText("#verdict", "Verification failed")
	takeScreenshot(t, b, "altered-session")
	b.Navigate("integrity")
	require.Contains(t, b.Text(".verdict"), "does not verify")
	require.Contains(t, b.Text(".flaws"), strings.TrimPrefix(segment, s.Dir+"/"))
	takeScreenshot(t, b, "altered-integrity")
}
