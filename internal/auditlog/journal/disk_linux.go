package journal

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// Sync omits the file's timestamps, which would cost a second write to the device.
func (f osFile) Sync() error {
	for {
		if err := unix.Fdatasync(int(f.Fd())); !errors.Is(err, unix.EINTR) {
			return os.NewSyscallError("fdatasync", err)
		}
	}
}
