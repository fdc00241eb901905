//go:build !linux

package procinfo

import (
	"strconv"
	"time"

	"github.com/shirou/gopsutil/v4/process"
)

// Lookup describes a running process.
func Lookup(pid int) (Info, error) {
	p := process.Process{Pid: int32(pid)}
	parent, err := p.Ppid()
	if err != nil {
		return Info{}, err
	}
	start, err := p.CreateTime()
	return Info{PID: pid, Parent: int(parent), Start: time.UnixMilli(start)}, err
}

// LookupUser returns a running process's effective user id, as in socket peer credentials.
func LookupUser(pid int) (string, error) {
	// The effective id is the second, or on macOS the only one.
	ids, err := (&process.Process{Pid: int32(pid)}).Uids()
	if err != nil {
		return "", err
	}
	return strconv.FormatUint(uint64(ids[min(1, len(ids)-1)]), 10), nil
}

// LookupArgs returns a running process's arguments, its name first.
func LookupArgs(pid int) ([]string, error) {
	return (&process.Process{Pid: int32(pid)}).CmdlineSlice()
}
