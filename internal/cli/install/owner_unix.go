//go:build unix

package install

import (
	"io/fs"
	"os"
	"syscall"
)

// preserveOwner applies only to root, since other users cannot change a file's owner.
func preserveOwner(path string, old fs.FileInfo) error {
	if os.Geteuid() != 0 {
		return nil
	}
	stat := old.Sys().(*syscall.Stat_t)
	return os.Chown(path, int(stat.Uid), int(stat.Gid))
}
