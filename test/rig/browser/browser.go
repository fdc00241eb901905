// Package browser opens `agentaudit ui` in a headless Chromium from PATH.
package browser

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/agentaudit/agentaudit/test/rig"
)

// Serve starts an `agentaudit ui` command, and returns its link.
func Serve(t rig.T, cmd *exec.Cmd) string {
	t.Helper()
	var stderr strings.Builder
	cmd.Stderr = &stderr
	stdout, err := cmd.StdoutPipe()
	check(t, err)
	check(t, cmd.Start())
	stop := func() {
		_ = cmd.Process.Signal(os.Interrupt) // It may have ended.
		_ = cmd.Wait()
	}
	t.Cleanup(stop)
	link, err := bufio.NewReader(stdout).ReadString('\n')
	if err != nil {
		stop()
		t.Fatalf("agentaudit ui printed no link: %s", &stderr)
	}
	return strings.TrimSpace(link)
}

// A Browser is one tab in a Chromium with a new profile.
type Browser struct {
	Context context.Context
	t       rig.T
}

// New starts a browser.
func New(t rig.T, more ...chromedp.ExecAllocatorOption) *Browser {
	t.Helper()
	program, err := exec.LookPath("chromium")
	check(t, err)
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(program), chromedp.DisableGPU,
		chromedp.NoInheritEnv, chromedp.Env("HOME="+rig.TempDir(t), "PATH=/usr/bin:/bin"), chromedp.Flag("no-sandbox", os.Getuid() == 0))
	for _, flag := range []string{"disable-background-networking", "disable-component-update", "disable-sync", "disable-quic", "no-first-run"} {
		options = append(options, chromedp.Flag(flag, true))
	}
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, append(options, more...)...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	b := &Browser{ctx, t}
	b.Do(chromedp.EmulateViewport(1440, 900))
	return b
}

// Do runs actions in the tab.
func (b *Browser) Do(actions ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	check(b.t, chromedp.Do(b.Context, actions...))
}

// Visit loads an address, and returns its HTTP status.
func (b *Browser) Visit(address string) int {
	b.t.Helper()
	response, err := chromedp.Run(b.Context, chromedp.NavigateResponse(address))
	check(b.t, err)
	return int(response.Status)
}

// Navigate follows a link within the page, and waits for all that it loads.
func (b *Browser) Navigate(fragment string) {
	b.t.Helper()
	b.changeView(func() { Eval[string](b, fmt.Sprintf(`location.hash = %s`, quoteJSON(fragment))) })
}

// Follow is Navigate for a key or a click that leads to another view.
func (b *Browser) Follow(action chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	b.changeView(func() { b.Do(action) })
}

// The old view stays idle until the browser handles the event.
func (b *Browser) changeView(act func()) {
	b.t.Helper()
	Eval[bool](b, `addEventListener("hashchange", () => { window.left = true }, {once: true}); window.left = false`)
	act()
	b.waitUntil("another view", func() bool { return Eval[bool](b, `window.left`) })
	b.WaitUntilIdle()
}

// WaitUntilIdle waits until nothing is loading.
func (b *Browser) WaitUntilIdle() {
	b.t.Helper()
	b.waitUntil("the page to load", func() bool {
		return Eval[bool](b, `!!document.querySelector("main > :not(noscript)") && !document.querySelector("[aria-busy]")`)
	})
}

func (b *Browser) waitUntil(what string, done func() bool) {
	b.t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.t.Fatalf("timed out waiting for %s; page text: %.3000s", what, b.Text("body"))
		}
	}
}

// Press types keys, and waits for all that they load.
func (b *Browser) Press(keys ...string) {
	b.t.Helper()
	b.Do(chromedp.KeyEvent(strings.Join(keys, "")))
	b.WaitUntilIdle()
}

// Text returns the text of all that a selector matches, each on a line.
func (b *Browser) Text(selector string) string {
	b.t.Helper()
	return Eval[string](b, fmt.Sprintf(`Array.from(document.querySelectorAll(%s), (e) => e.innerText.replace(/\s+/g, " ")).join("\n")`, quoteJSON(selector)))
}

// WaitForText waits until the selected text contains the expected substring.
func (b *Browser) WaitForText(selector, want string) {
	b.t.Helper()
	b.waitUntil(fmt.Sprintf("%s to show %q", selector, want), func() bool { return strings.Contains(b.Text(selector), want) })
}

// Eval returns the value of a JavaScript expression.
func Eval[V any](b *Browser, expression string) V {
	b.t.Helper()
	v, err := chromedp.Run(b.Context, chromedp.Evaluate[V](expression))
	check(b.t, err)
	return v
}

func quoteJSON(text string) []byte {
	quoted, _ := json.Marshal(text) // Any string has a JSON form.
	return quoted
}

func check(t rig.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}
