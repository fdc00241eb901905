package client

import (
	"io"
	"net"
	"syscall"
	"time"
)

// dial cannot get peer credentials on Windows, so it relies on the directory's ACL.
func dial(path string, deadline time.Time) (io.ReadWriteCloser, error) {
	conn, err := net.DialTimeout("unix", path, time.Until(deadline))
	if err != nil {
		return nil, err
	}
	return conn, conn.SetDeadline(deadline)
}

func withDeadline(r io.Reader, _ time.Time) (io.Reader, bool) { return r, false }

func isOwnedByOtherUser(string) bool { return false }

func newDetachedAttributes() *syscall.SysProcAttr {
	const detachedProcess = 0x8
	return &syscall.SysProcAttr{CreationFlags: detachedProcess | syscall.CREATE_NEW_PROCESS_GROUP}
}
