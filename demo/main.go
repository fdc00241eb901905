// Command demo plays an incident into a real collector, and investigates it with the
// real commands. It fails if any result is wrong. Run it with `make demo`.
package main

import (
	"fmt"
	"os"
	"slices"

	"github.com/agentaudit/agentaudit/demo/tickets"
	"github.com/agentaudit/agentaudit/test/rig"
)

// home is kept for the web UI. Each run replaces it, and `make clean` removes it.
const home = "bin/demo"

func main() {
	d := new(demo)
	defer d.close()
	d.check(os.Chdir(rig.Root()))
	d.collector = rig.NewCollector(d)
	d.collector.Home = rig.Root(home)
	d.check(os.RemoveAll(d.collector.Home))

	printHeading("An agent closes %d tickets. The ticket system says that %s did it.", tickets.Closed, tickets.User)
	fmt.Println("A scripted agent, gateway and host report to the real hook and collector. Content is off.")
	tickets.Play(d, d.collector)
	d.investigate()

	printHeading("See it in the web UI")
	fmt.Printf("  AGENTAUDIT_HOME=%s bin/agentaudit ui\n", home)
}

func printHeading(format string, args ...any) { fmt.Printf("\n== "+format+"\n", args...) }

// A demo is a rig.T outside a test.
type demo struct {
	collector *rig.Collector
	cleanups  []func()
}

func (*demo) Helper() {}

func (d *demo) Cleanup(f func()) { d.cleanups = append(d.cleanups, f) }

func (d *demo) Fatalf(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "\nThe demo failed: "+format+"\n", args...)
	d.close()
	os.Exit(1)
}

func (d *demo) check(err error) {
	if err != nil {
		d.Fatalf("%v", err)
	}
}

func (d *demo) close() {
	for _, f := range slices.Backward(d.cleanups) {
		f()
	}
}
