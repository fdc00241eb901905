// Package fileid identifies a file independently of its path and content.
package fileid

import (
	"fmt"
	"os"
)

// Get returns an id that survives renames, writes and reboots. It includes the
// creation time where the file system has one, because inode numbers are reused.
// It omits the device number, which can change at a reboot.
func Get(file *os.File) (string, error) {
	inode, created, err := statInode(file)
	if err != nil {
		return "", fmt.Errorf("identifying %s: %w", file.Name(), err)
	}
	return fmt.Sprintf("%d-%d", inode, created), nil
}
