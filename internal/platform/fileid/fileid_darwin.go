package fileid

import (
	"os"

	"golang.org/x/sys/unix"
)

func statInode(file *os.File) (inode uint64, created int64, err error) {
	var stat unix.Stat_t
	err = unix.Fstat(int(file.Fd()), &stat)
	return stat.Ino, stat.Btim.Nano(), err
}
