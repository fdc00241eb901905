//go:build real && linux

// Package ui tests the web UI in Chromium, with the real `agentaudit ui` behind it.
package ui

import (
	"context"
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/demo/tickets"
	"github.com/agentaudit/agentaudit/internal/analysis/query/querytest"
	"github.com/agentaudit/agentaudit/test/rig"
	"github.com/agentaudit/agentaudit/test/rig/agentcli"
	"github.com/agentaudit/agentaudit/test/rig/browser"
)

var screenshots = flag.String("screenshots", "", "write screenshots to this `folder`")

func TestMain(m *testing.M) { os.Exit(agentcli.Main(m)) }

const selectedItem = `[role=treeitem][aria-selected=true]`

// openUI opens the web UI, and fails the test if the browser reports an error:
// an exception, a content security policy violation or a failed request.
func openUI(t *testing.T, c *rig.Collector, args ...string) *browser.Browser {
	link, b := browser.Serve(t, c.Command("agentaudit", append([]string{"ui"}, args...)...)), browser.New(t)
	ctx, cancel := context.WithCancel(b.Context)
	messages, done := chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(done)
		for m, err := range messages {
			if err != nil {
				return
			}
			t.Errorf("the browser says: %s", m)
		}
	}()
	t.Cleanup(func() { cancel(); <-done })
	require.Equal(t, 200, b.Visit(link))
	b.WaitUntilIdle()
	return b
}

func openTickets(t *testing.T) *browser.Browser {
	c := rig.NewCollector(t)
	tickets.Play(t, c)
	return openUI(t, c)
}

func openStore(t *testing.T, s *querytest.Store) *browser.Browser {
	return openUI(t, rig.NewCollector(t), "--store", s.Dir, "--key", s.KeyFile)
}

// pressSlash presses the search key. chromedp would send the character apart from the key,
// and so type it even where the page prevents that.
func pressSlash(t *testing.T, b *browser.Browser) {
	_, err := chromedp.Call(b.Context, input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: input.DispatchKeyEventTypeKeyDown, Key: "/", Text: "/"})
	require.NoError(t, err)
}

func setColorScheme(t *testing.T, b *browser.Browser, theme string) {
	_, err := chromedp.Call(b.Context, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: theme}},
	})
	require.NoError(t, err)
}

func takeScreenshot(t *testing.T, b *browser.Browser, name string) {
	if *screenshots != "" {
		image, err := chromedp.Run(b.Context, chromedp.FullScreenshot(100))
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(filepath.Join(*screenshots, name+".png"), image, 0o600))
	}
}
