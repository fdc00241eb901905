package fileid

import (
	"os"

	"golang.org/x/sys/windows"
)

func statInode(file *os.File) (inode uint64, created int64, err error) {
	var info windows.ByHandleFileInformation
	err = windows.GetFileInformationByHandle(windows.Handle(file.Fd()), &info)
	return uint64(info.FileIndexHigh)<<32 | uint64(info.FileIndexLow), info.CreationTime.Nanoseconds(), err
}
