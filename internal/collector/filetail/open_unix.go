//go:build !windows

package filetail

import (
	"os"
	"syscall"
)

func openShared(path string) (*os.File, error) { return os.Open(path) }

func isUnlinked(file *os.File) bool {
	info, err := file.Stat()
	return err == nil && info.Sys().(*syscall.Stat_t).Nlink == 0
}
