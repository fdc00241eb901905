package server

import (
	"runtime"
)

// growStack grows a new goroutine's stack to the size that the pipeline needs, while there
// are few frames to copy. Incremental growth cost a tenth of a hook's CPU time.
//
//go:noinline
func growStack(alwaysFalse bool) {
	if alwaysFalse {
		var padding [20 << 10]byte
		runtime.KeepAlive(&padding)
	}
}
