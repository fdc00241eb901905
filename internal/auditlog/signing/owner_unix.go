//go:build unix

package signing

import (
	"fmt"
	"io/fs"
	"os"
	"syscall"
)

// checkOwner prevents root from creating a file that the collector's account cannot read.
func checkOwner(path string) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	if owner := info.Sys().(*syscall.Stat_t).Uid; int(owner) != os.Geteuid() {
		return fmt.Errorf("%s belongs to user %d: %w", path, owner, fs.ErrPermission)
	}
	return nil
}
