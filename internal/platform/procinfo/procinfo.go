// Package procinfo queries the operating system for running processes.
package procinfo

import "time"

// An Info describes a process. PID and Start together identify it.
type Info struct {
	PID, Parent int
	// Start is accurate to tens of milliseconds.
	Start time.Time
	// Terminal is set for a session leader with a controlling terminal.
	Terminal bool
}

// IsSameProcess reports whether p and other describe the same process.
func (p Info) IsSameProcess(other Info) bool {
	return p.PID == other.PID && p.Start.Sub(other.Start).Abs() < time.Second
}
