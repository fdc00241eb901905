package main

import (
	"encoding/json/v2"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/agentaudit/agentaudit/demo/tickets"
	"github.com/agentaudit/agentaudit/internal/analysis/coverage"
	"github.com/agentaudit/agentaudit/test/rig"
)

func (d *demo) investigate() {
	printHeading("Who closed %s?", tickets.Ticket)
	printExcerpt(d.run(0, "log", "--value", tickets.Ticket), 6, 0)
	d.checkAttribution()

	printHeading("What else happened in that session?")
	timeline := d.run(0, "show", tickets.Session[:8])
	printExcerpt(timeline, 30, 4)
	d.expectCount(timeline, "call mcp__desk__close_ticket → ok", tickets.Closed)
	d.expectCount(timeline, "request desk/close_ticket → 200", tickets.Closed)
	for _, step := range []string{" subagent triage", " run /usr/bin/python3", " elevation tickets:", tickets.Rule} {
		d.expectCount(timeline, step, 1)
	}

	printHeading("Do the agent, the gateway and the host agree?")
	printExcerpt(d.run(1, "coverage", "--strict"), 0, 10)
	d.checkFindings()

	printHeading("Is the evidence intact?")
	fmt.Print(d.run(0, "verify"))

	printHeading("Someone changes one bit in a copy")
	verdict := d.run(1, "verify", "--store", d.writeAlteredCopy())
	printExcerpt(verdict, 3, 0)
	d.expectCount(verdict, "  altered ", 1)
}

// printExcerpt prints the first and the last lines of a text, truncated to a terminal's width.
func printExcerpt(text string, head, tail int) {
	const width = 130
	lines := strings.Split(strings.TrimSpace(text), "\n")
	if omitted := len(lines) - head - tail; omitted > 1 {
		lines = slices.Concat(lines[:head], []string{fmt.Sprintf("[%d lines left out]", omitted)}, lines[head+omitted:])
	}
	for _, line := range lines {
		if utf8.RuneCountInString(line) > width {
			line = fmt.Sprintf("%.*s…", width-1, line)
		}
		fmt.Println(line)
	}
}

func (d *demo) expectCount(text, part string, times int) {
	if n := strings.Count(text, part); n != times {
		d.Fatalf("expected %q %d times, found %d:\n%s", part, times, n, text)
	}
}

func (d *demo) checkFindings() {
	var report coverage.Report
	d.check(json.Unmarshal([]byte(d.collector.Agentaudit("coverage", "--json").Stdout), &report))
	maps.DeleteFunc(report.Counts, func(_ coverage.Type, n int) bool { return n == 0 })
	if expected := (map[coverage.Type]int{coverage.UnhookedCall: 1, coverage.NoActor: 1}); !maps.Equal(report.Counts, expected) {
		d.Fatalf("findings are %v, expected %v", report.Counts, expected)
	}
	fmt.Printf("\nNot quite. The subagent's script read the user's own token, and called %s past the hooks.\n", tickets.Unhooked)
}

// run shows a command, and returns what it prints.
func (d *demo) run(status int, args ...string) string {
	fmt.Println("$ agentaudit", strings.Join(args, " "))
	result := d.collector.Agentaudit(args...)
	if result.Exit != status {
		d.Fatalf("exit status is %d, expected %d:\n%s%s", result.Exit, status, result.Stdout, result.Stderr)
	}
	return result.Stdout
}

// checkAttribution reads the user and the agents from the records, and compares them with the scenario.
func (d *demo) checkAttribution() {
	found := rig.ParseRecords(d, d.collector.Agentaudit("log", "--value", tickets.Ticket, "--json").Stdout)
	calls := found.WithEvent("agent.before_tool_use")
	if len(calls) != 1 || len(found.WithEvent("gateway.before")) != 1 {
		d.Fatalf("expected one call and one gateway request, and found %v", found.Texts("event"))
	}
	who := calls[0].Get("who")
	actual := []string{who.Get("actor").Str(), who.Get("actor_chain").At(1).Str(), who.Get("on_behalf_of").Str(), who.Get("assurance").Str()}
	if expected := []string{tickets.Agent, tickets.Orchestrator, tickets.User, "token"}; !slices.Equal(actual, expected) {
		d.Fatalf("recorded identities are %q, expected %q", actual, expected)
	}
	stored := d.collector.ReadAllFiles()
	if strings.Contains(stored, tickets.Ticket) || strings.Contains(stored, tickets.Prompt) {
		d.Fatalf("content was stored in plaintext")
	}
	fmt.Printf("\n%s did, called by %s, on behalf of %s. A verified token says so,\n", actual[0], actual[1], actual[2])
	fmt.Printf("and the gateway saw the same request. The store holds a keyed digest of %s, not the text.\n", tickets.Ticket)
}

func (d *demo) writeAlteredCopy() string {
	const altered = home + "/altered"
	d.check(os.CopyFS(rig.Root(altered), os.DirFS(d.collector.Store())))
	segments, err := filepath.Glob(rig.Root(altered, "*", "*", "*.zst"))
	d.check(err)
	data, err := os.ReadFile(segments[0])
	d.check(err)
	data[len(data)-99] ^= 1
	d.check(os.WriteFile(segments[0], data, 0o600))
	return altered
}
