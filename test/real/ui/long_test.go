//go:build real && linux

package ui

import (
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/test/rig/browser"
)

func TestASessionOf100000RecordsStaysUsable(t *testing.T) {
	b := openStore(t, browser.WriteLongStore(t, 100_000))
	b.Navigate("session?id=" + browser.LongSession)
	require.Contains(t, b.Text(".title"), "100,000 records")
	require.Equal(t, "60,000 steps", b.Text("#steps"))

	b.Do(chromedp.Focus(chromedp.CSS("[role=tree]")))
	b.Press(kb.End)
	require.Contains(t, b.Text(selectedItem), "/srv/19999.csv")
	require.Contains(t, b.Text(".record"), "file_path /srv/19999.csv")
	require.Less(t, browser.Eval[int](b, `document.querySelectorAll("*").length`), 3000, "only what is in view has elements")

	b.Do(chromedp.Click(chromedp.CSS(".track.host")))
	require.Regexp(t, `/srv/(99|100)\d\d.csv`, b.Text(selectedItem), "the middle of the overview is the middle of the session")
	b.WaitUntilIdle()
	takeScreenshot(t, b, "long")

	pressSlash(t, b)
	b.Press("/srv/12345.csv", kb.Enter)
	require.Equal(t, "1 of 60,000 steps", b.Text("#steps"))
	require.Contains(t, b.Text(selectedItem), "/srv/12345.csv")
	require.Contains(t, b.Text(".notice"), "--digest-key", "without the key, it must say that digests were not searched")
}
