package clientauth

import (
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/agentaudit/agentaudit/internal/pipeline"
)

func readCredentials(fd int) *pipeline.Peer {
	cred, err := unix.GetsockoptXucred(fd, unix.SOL_LOCAL, unix.LOCAL_PEERCRED)
	if err != nil {
		return nil
	}
	pid, _ := unix.GetsockoptInt(fd, unix.SOL_LOCAL, unix.LOCAL_PEERPID) // Zero stands for unknown.
	return &pipeline.Peer{UID: strconv.FormatUint(uint64(cred.Uid), 10), PID: pid}
}
