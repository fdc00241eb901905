package clientauth

import (
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/agentaudit/agentaudit/internal/pipeline"
)

func readCredentials(fd int) *pipeline.Peer {
	cred, err := unix.GetsockoptUcred(fd, unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil {
		return nil
	}
	return &pipeline.Peer{UID: strconv.FormatUint(uint64(cred.Uid), 10), PID: int(cred.Pid)}
}
