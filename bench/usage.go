package main

import (
	"bytes"
	"os/exec"
	"time"

	"github.com/prometheus/procfs"
)

// A resourceUsage is the time and memory of one run of a program.
type resourceUsage struct {
	seconds, cpu, peakMB float64
	// output is the start of what it printed, and lines counts all of it.
	output string
	lines  int
}

func (c *resourceUsage) Write(data []byte) (int, error) {
	if c.lines += bytes.Count(data, []byte("\n")); len(c.output) < 1<<16 {
		c.output += string(data)
	}
	return len(data), nil
}

// measureCommand polls the peak memory in /proc, since the one that wait reports includes this process's.
func (b *B) measureCommand(cmd *exec.Cmd) (c resourceUsage) {
	var stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &c, &stderr
	done, start := make(chan error, 1), time.Now()
	b.check(cmd.Start())
	process, _ := procfs.NewProc(cmd.Process.Pid) // It exists until Wait returns.
	go func() { done <- cmd.Wait() }()
	for tick := time.Tick(10 * time.Millisecond); ; {
		select {
		case err := <-done:
			if err != nil {
				b.Fatalf("%v: %v\n%s", cmd.Args, err, &stderr)
			}
			c.seconds, c.cpu = time.Since(start).Seconds(), (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds()
			return c
		case <-tick:
			status, _ := process.NewStatus() // It may just have ended.
			c.peakMB = max(c.peakMB, float64(status.VmHWM)/1e6)
		}
	}
}
