package main

import (
	"fmt"

	"github.com/chromedp/chromedp/kb"

	"github.com/agentaudit/agentaudit/test/rig"
	"github.com/agentaudit/agentaudit/test/rig/browser"
)

func init() { groups["page"] = benchPage }

// benchPage opens one long session in headless Chromium.
func benchPage(b *B) {
	records := b.scaleSize(100_000)
	s := browser.WriteLongStore(b, records)
	cmd := rig.NewCollector(b).Command("agentaudit", "ui", "--store", s.Dir, "--key", s.KeyFile)
	link, tab := browser.Serve(b, cmd), browser.New(b)
	tab.Visit(link)
	tab.WaitUntilIdle()

	first := measureSeconds(func() {
		browser.Eval[string](tab, `location.hash = "session?id=`+browser.LongSession+`"`)
		tab.WaitForText("[role=treeitem]", "export")
	})
	rest := measureSeconds(tab.WaitUntilIdle)
	browser.Eval[bool](tab, `document.querySelector("[role=tree]").focus(), true`)
	last := measureSeconds(func() { tab.Press(kb.End) })

	label := fmt.Sprintf("page, a session of %d records: ", records)
	b.report(label+"first steps", first, "s")
	b.report(label+"all, with findings", first+rest, "s")
	b.report(label+"to the last record", last, "s")
	b.report(label+"server's peak", b.readMemoryMB(cmd.Process.Pid, "VmHWM"), "MB")
}
