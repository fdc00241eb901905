package procinfo

import (
	"strconv"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// Tick is the unit of a process's start time in /proc.
const Tick = 10 * time.Millisecond

// BootTime returns the boot time according to the current wall clock.
func BootTime() time.Time {
	// A delay between the two clock reads makes the result earlier, so the latest sample is used.
	var boot time.Time
	for range 2 {
		now := time.Now().Round(0)
		var uptime unix.Timespec
		_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &uptime) // Every supported kernel has CLOCK_BOOTTIME.
		if t := now.Add(-time.Duration(uptime.Nano())); t.After(boot) {
			boot = t
		}
	}
	return boot
}

// Lookup describes a running process.
func Lookup(pid int) (Info, error) {
	p, err := procfs.NewProc(pid)
	if err != nil {
		return Info{}, err
	}
	stat, err := p.Stat()
	if err != nil {
		return Info{}, err
	}
	start := BootTime().Add(time.Duration(stat.Starttime) * Tick)
	return Info{PID: pid, Parent: stat.PPID, Start: start, Terminal: stat.Session == pid && stat.TTY != 0}, nil
}

// LookupUser returns a running process's effective user id, as in socket peer credentials.
func LookupUser(pid int) (string, error) {
	p, err := procfs.NewProc(pid)
	if err != nil {
		return "", err
	}
	status, err := p.NewStatus()
	return strconv.FormatUint(status.UIDs[1], 10), err
}

// LookupArgs returns a running process's arguments, its name first.
func LookupArgs(pid int) ([]string, error) {
	p, err := procfs.NewProc(pid)
	if err != nil {
		return nil, err
	}
	return p.CmdLine()
}
