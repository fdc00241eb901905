package journal

import (
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
)

var unbiasedTime = windows.NewLazySystemDLL("kernel32.dll").NewProc("QueryUnbiasedInterruptTime")

func readUptime() (awake, total time.Duration) {
	var ticks uint64
	_, _, _ = unbiasedTime.Call(uintptr(unsafe.Pointer(&ticks))) // It fails only on a nil pointer.
	return time.Duration(ticks) * 100, windows.DurationSinceBoot()
}
