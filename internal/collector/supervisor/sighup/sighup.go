// Package sighup subscribes to SIGHUP, which otherwise terminates the process. It is a
// package of its own so that Go initializes it before the Collector's slow packages.
package sighup

import (
	"os"
	"os/signal"
	"syscall"
)

// Signals holds at most one pending SIGHUP, so that a burst causes one reload.
var Signals = make(chan os.Signal, 1)

func init() { signal.Notify(Signals, syscall.SIGHUP) }
