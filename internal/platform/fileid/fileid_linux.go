package fileid

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

func statInode(file *os.File) (inode uint64, created int64, err error) {
	var extended unix.Statx_t
	if unix.Statx(int(file.Fd()), "", unix.AT_EMPTY_PATH, unix.STATX_INO|unix.STATX_BTIME, &extended) == nil && extended.Mask&unix.STATX_BTIME != 0 {
		return extended.Ino, time.Unix(extended.Btime.Sec, int64(extended.Btime.Nsec)).UnixNano(), nil
	}
	var stat unix.Stat_t
	err = unix.Fstat(int(file.Fd()), &stat)
	return stat.Ino, 0, err
}
