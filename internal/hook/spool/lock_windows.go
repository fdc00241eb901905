package spool

import (
	"errors"
	"os"
	"syscall"
	"time"
)

const (
	sharingViolation = syscall.Errno(32)
	deleteOnClose    = 0x04000000
)

// lockDirectory opens the file dir.lock for exclusive access.
func lockDirectory(dir string, wait bool) (unlock func(), err error) {
	if _, err := os.Stat(dir); err != nil {
		return nil, err
	}
	name, err := syscall.UTF16PtrFromString(dir + ".lock")
	if err != nil {
		return nil, err
	}
	for {
		handle, err := syscall.CreateFile(name, syscall.GENERIC_WRITE, 0, nil, syscall.OPEN_ALWAYS, deleteOnClose, 0)
		switch {
		case err == nil:
			return func() { _ = syscall.CloseHandle(handle) }, nil
		case !errors.Is(err, sharingViolation):
			return nil, &os.PathError{Op: "lock", Path: dir, Err: err}
		case !wait:
			return nil, errLocked
		}
		time.Sleep(5 * time.Millisecond)
	}
}

// checkPrivate relies on the ACL inherited from the user's profile.
func checkPrivate(string) error { return nil }
