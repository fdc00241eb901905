package rig

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// Suspend makes the collector hang, and returns once each of its threads has stopped.
func (c *Collector) Suspend() {
	c.t.Helper()
	check(c.t, c.cmd.Process.Signal(syscall.SIGSTOP))
	WaitUntil(c.t, "the collector to freeze", func() bool {
		threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/status", c.PID()))
		return !slices.ContainsFunc(threads, func(thread string) bool {
			status, _ := os.ReadFile(thread)
			return !strings.Contains(string(status), "State:\tT")
		})
	})
}

// Resume undoes Suspend.
func (c *Collector) Resume() { _ = c.cmd.Process.Signal(syscall.SIGCONT) }
