//go:build unix

package client

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// A descriptor waits with poll, which avoids the start-up cost of package net, of
// timers and of a second thread.
type descriptor struct {
	fd       int
	deadline time.Time
}

// withDeadline reports whether reading from the result ends by the deadline.
func withDeadline(r io.Reader, deadline time.Time) (io.Reader, bool) {
	if f, ok := r.(*os.File); ok {
		return descriptor{int(f.Fd()), deadline}, true
	}
	return r, false
}

func dial(path string, deadline time.Time) (io.ReadWriteCloser, error) {
	fd, err := syscall.Socket(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		return nil, err
	}
	syscall.CloseOnExec(fd)
	err = syscall.SetNonblock(fd, true)
	for err == nil {
		// EAGAIN means that the listener's queue is full, which poll cannot wait for.
		if err = syscall.Connect(fd, &syscall.SockaddrUnix{Name: path}); !errors.Is(err, syscall.EAGAIN) || time.Now().After(deadline) {
			break
		}
		err = nil
		time.Sleep(5 * time.Millisecond)
	}
	if err == nil {
		err = checkListener(fd, path)
	}
	if err != nil {
		syscall.Close(fd)
		return nil, err
	}
	return descriptor{fd, deadline}, nil
}

func (d descriptor) pollAndCall(events int16, call func(int, []byte) (int, error), p []byte) (int, error) {
	for {
		remaining := time.Until(d.deadline)
		if remaining <= 0 {
			return 0, os.ErrDeadlineExceeded
		}
		n, err := unix.Poll([]unix.PollFd{{Fd: int32(d.fd), Events: events}}, int(remaining.Milliseconds())+1)
		if n == 0 && err == nil {
			continue
		} else if err == nil {
			n, err = call(d.fd, p)
		}
		if !errors.Is(err, syscall.EINTR) && !errors.Is(err, syscall.EAGAIN) {
			return max(n, 0), err
		}
	}
}

func (d descriptor) Read(p []byte) (int, error) {
	n, err := d.pollAndCall(unix.POLLIN, syscall.Read, p)
	if n == 0 && err == nil && len(p) > 0 {
		err = io.EOF
	}
	return n, err
}

func (d descriptor) Write(p []byte) (writtenCount int, err error) {
	for writtenCount < len(p) && err == nil {
		var n int
		n, err = d.pollAndCall(unix.POLLOUT, syscall.Write, p[writtenCount:])
		writtenCount += n
	}
	return writtenCount, err
}

func (d descriptor) Close() error { return syscall.Close(d.fd) }

// checkListener rejects a socket that another user created. The listener must be this user, root, or the
// owner of a directory whose parent only root can write.
func checkListener(fd int, path string) error {
	uid, err := getPeerUID(fd)
	if err != nil || uid == os.Geteuid() || uid == 0 {
		return err
	}
	dir, err := filepath.EvalSymlinks(filepath.Dir(path))
	if err == nil && isWritableOnlyBy(dir, uid) && isWritableOnlyBy(filepath.Dir(dir), 0) {
		return nil
	}
	return PermanentError{errors.New("the socket belongs to user " + strconv.Itoa(uid) + ", who is neither the current user nor root, and its directory is not one that root assigned to that user")}
}

func isWritableOnlyBy(dir string, uid int) bool {
	info, err := os.Stat(dir)
	return err == nil && getOwnerUID(info) == uid && info.Mode().Perm()&0o022 == 0
}

func getOwnerUID(info os.FileInfo) int { return int(info.Sys().(*syscall.Stat_t).Uid) }

func isOwnedByOtherUser(dir string) bool {
	info, err := os.Stat(dir)
	return err == nil && getOwnerUID(info) != os.Geteuid()
}

// newDetachedAttributes starts a new session, which survives a kill of the hook's process group.
func newDetachedAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }
