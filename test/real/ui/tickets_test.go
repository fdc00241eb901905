//go:build real && linux

package ui

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/demo/tickets"
	"github.com/agentaudit/agentaudit/internal/analysis/coverage"
	"github.com/agentaudit/agentaudit/test/rig/browser"
)

// tabTo presses Tab until such an element has the focus.
func tabTo(t *testing.T, b *browser.Browser, selector string) {
	t.Helper()
	for range 40 {
		if b.Press(kb.Tab); browser.Eval[bool](b, fmt.Sprintf(`document.activeElement.matches(%q)`, selector+":focus-visible")) {
			return
		}
	}
	t.Fatalf("Tab never reached %s", selector)
}

func TestTheKeyboardAloneFindsWhoClosedTheTicket(t *testing.T) {
	b := openTickets(t)
	pressSlash(t, b)
	b.Press("T-9999", kb.Enter)
	require.Equal(t, "T-9999", browser.Eval[string](b, "document.activeElement.value"))
	require.Contains(t, b.Text("#results"), "No session matches")
	b.Press(kb.Escape, tickets.Ticket, kb.Enter)
	tabTo(t, b, "#results a")
	b.Follow(chromedp.KeyEvent(kb.Enter))

	require.Contains(t, b.Text(".record h2"), "close_ticket")
	require.Equal(t, fmt.Sprintf("On behalf of %s Through %s Actor %s", tickets.User, tickets.Orchestrator, tickets.Agent), b.Text(".record .chain"))
	require.Contains(t, b.Text(".record"), "verified token")
	require.Contains(t, b.Text(".record"), "tool_input.ticket_id digest #")
	require.Equal(t, 2, strings.Count(b.Text("[role=treeitem]"), "\n")+1, "one call of the 41, and its request")
	takeScreenshot(t, b, "found")

	tabTo(t, b, "[role=tree]")
	b.Press(kb.ArrowDown)
	require.Contains(t, b.Text(".record header"), "gateway.before_request_forwarding")
	b.Press(kb.ArrowLeft, kb.ArrowLeft)
	require.Equal(t, b.Text(selectedItem), b.Text("[role=treeitem]"), "the call is folded")
	b.Press(kb.ArrowRight, kb.ArrowRight)
	require.Contains(t, b.Text(".record header"), "gateway.before_request_forwarding")

	pressSlash(t, b)
	b.Press(kb.Backspace, kb.Enter)
	tabTo(t, b, "[type=checkbox]")
	b.Press(" ")
	for _, notable := range []string{tickets.Unhooked, "tickets:write", "delete_ticket"} {
		require.Contains(t, b.Text("[role=treeitem]"), notable)
	}
	require.NotContains(t, b.Text("[role=treeitem]"), "search_tickets")
	takeScreenshot(t, b, "notable")
	tabTo(t, b, "[role=tree]")
	b.Press(kb.End)
	require.Contains(t, b.Text(".record"), tickets.Rule)

	tabTo(t, b, "nav a[href='#coverage']")
	b.Follow(chromedp.KeyEvent(kb.Enter))
	b.WaitForText(".finding h3", coverage.UnhookedCall.Title()+"\n"+coverage.NoActor.Title())
	require.Contains(t, b.Text(".matrix tr"), "Subagent start ✓ 1")
	tabTo(t, b, ".finding a")
	b.Follow(chromedp.KeyEvent(kb.Enter))
	b.WaitForText(selectedItem, tickets.Unhooked)
	b.WaitForText(".record .chain", "Actor not named")

	tabTo(t, b, "#verdict")
	b.Follow(chromedp.KeyEvent(kb.Enter))
	b.WaitForText(".verdict h2", "The evidence is intact")
	require.Contains(t, b.Text("main"), "not tamper-proof")
}

// lowContrastScript lists the text whose contrast with what lies behind it is below WCAG's 4.5.
const lowContrastScript = `(() => {
	const paint = new OffscreenCanvas(1, 1).getContext("2d", {willReadFrequently: true});
	const light = (colors) => {
		for (paint.fillStyle of colors) paint.fillRect(0, 0, 1, 1);
		const [r, g, b] = Array.from(paint.getImageData(0, 0, 1, 1).data, (v) => ((v / 255 + 0.055) / 1.055) ** 2.4);
		return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
	};
	const behind = (e) => (e ? [...behind(e.parentElement), getComputedStyle(e).backgroundColor] : []);
	return [...document.body.querySelectorAll("*")].filter((e) => {
		if (!e.checkVisibility() || ![...e.childNodes].some((n) => n instanceof Text && n.data.trim())) return false;
		const ratio = light(behind(e)) / light([getComputedStyle(e).color]);
		return Math.max(ratio, 1 / ratio) < 4.5;
	}).map((e) => e.className + ": " + e.textContent);
})()`

func TestEveryViewIsLegibleInBothThemesAndInANarrowWindow(t *testing.T) {
	b := openTickets(t)
	b.Do(chromedp.EmulateViewport(1440, 988))
	b.Navigate("session?id=" + tickets.Session)
	b.Do(chromedp.Focus(chromedp.CSS("[role=tree]")))
	b.Press(strings.Repeat(kb.ArrowDown, 21), kb.ArrowUp, kb.ArrowUp)
	takeScreenshot(t, b, "ui") // docs/ui.png
	b.Navigate("sessions")

	const background = `getComputedStyle(document.body).backgroundColor`
	backgrounds := map[string]string{}
	for _, view := range []string{"session?id=" + tickets.Session, "sessions?since=1h", "coverage", "integrity"} {
		b.Navigate(view)
		name, _, _ := strings.Cut(view, "?")
		for _, width := range []int64{1440, 900, 390} {
			b.Do(chromedp.EmulateViewport(width, 900))
			for _, theme := range []string{"light", "dark"} {
				setColorScheme(t, b, theme)
				takeScreenshot(t, b, fmt.Sprintf("%s-%s-%d", name, theme, width))
				backgrounds[theme] = browser.Eval[string](b, background)
				if faint := browser.Eval[[]string](b, lowContrastScript); len(faint) > 0 {
					t.Errorf("%s, %s, %d: too faint: %q", name, theme, width, faint)
				}
			}
			require.LessOrEqual(t, browser.Eval[int64](b, "document.documentElement.scrollWidth"), width, "%s scrolls sideways", name)
		}
	}
	require.NotEqual(t, backgrounds["light"], backgrounds["dark"])
	b.Do(chromedp.Click(chromedp.CSS("#theme")), chromedp.Reload())
	b.WaitUntilIdle()
	require.Equal(t, backgrounds["light"], browser.Eval[string](b, background), "the button overrules the system, and is remembered")
}
