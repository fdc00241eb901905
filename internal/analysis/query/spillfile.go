package query

import (
	"fmt"
	"os"
)

// A spillFile is a private, append-only temporary file, created on the first write.
type spillFile struct {
	file *os.File
	size int64
}

func (s *spillFile) Write(data []byte) (n int, err error) {
	if s.file == nil {
		if s.file, err = os.CreateTemp("", "agentaudit-query-"); err != nil {
			return 0, wrapSpillError(err)
		}
		// Where the OS can unlink an open file, it is deleted even after a crash.
		_ = os.Remove(s.file.Name())
	}
	n, err = s.file.Write(data)
	s.size += int64(n)
	return n, wrapSpillError(err)
}

func (s *spillFile) ReadAt(data []byte, offset int64) (int, error) {
	n, err := s.file.ReadAt(data, offset)
	return n, wrapSpillError(err)
}

func (s *spillFile) close() {
	if s.file != nil {
		s.file.Close()
		_ = os.Remove(s.file.Name())
	}
}

func wrapSpillError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot use the query's temporary file: %w; add filters, or set TMPDIR to a directory with free space", err)
}
