//go:build linux || darwin

package journal

import (
	"time"

	"golang.org/x/sys/unix"
)

func readUptime() (awake, total time.Duration) {
	var a, t unix.Timespec
	// These fail only for a clock that does not exist.
	_, _ = unix.ClockGettime(awakeClock, &a), unix.ClockGettime(totalClock, &t)
	return time.Duration(a.Nano()), time.Duration(t.Nano())
}
