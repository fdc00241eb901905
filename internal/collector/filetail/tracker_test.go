package filetail

import (
	"bytes"
	"compress/gzip"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
)

// A trackerFixture polls a tracker by hand, so that no test waits for a timeout.
type trackerFixture struct {
	*testing.T
	tracker
	directory string
}

const trackedText = "first line\nsecond line\n"

// newTrackerFixture tracks the file "log", which is committed to its end.
func newTrackerFixture(t *testing.T) *trackerFixture {
	f := &trackerFixture{t, tracker{logger: zap.NewNop(), byID: map[string]*logFile{}}, t.TempDir()}
	t.Cleanup(f.closeAll)
	f.replaceFile("log", trackedText)
	skipToEnd(f.pollFile("log"))
	return f
}

func (f *trackerFixture) closeAll() {
	for _, file := range f.byID {
		f.closeFile(file)
	}
}

func (f *trackerFixture) replaceFile(name, text string) {
	temporary := filepath.Join(f.directory, "temporary")
	require.NoError(f, os.WriteFile(temporary, []byte(text), 0o600))
	require.NoError(f, os.Chtimes(temporary, time.Time{}, time.Now().Add(-time.Minute)))
	require.NoError(f, os.Rename(temporary, filepath.Join(f.directory, name)))
}

func (f *trackerFixture) pollFile(name string) *logFile {
	path := filepath.Join(f.directory, name)
	f.assignPositions(f.openFiles([]string{path}))
	return f.byPath[path]
}

func TestOverwritingCopyContinuesThePosition(t *testing.T) {
	f := newTrackerFixture(t)
	f.replaceFile("log", trackedText+"third line\n")
	f.closeAll()
	require.EqualValues(t, len(trackedText), f.pollFile("log").position.Offset)
}

func TestNewLogWithEqualLinesStartsAtZero(t *testing.T) {
	f := newTrackerFixture(t)
	require.NoError(t, os.Rename(filepath.Join(f.directory, "log"), filepath.Join(f.directory, "archive")))
	f.replaceFile("log", trackedText)
	f.closeAll()
	require.Zero(t, f.pollFile("log").position.Offset)
}

func TestOnlyGzipFileContinuesAnExpiredPosition(t *testing.T) {
	f := newTrackerFixture(t)
	f.closeAll()
	f.orphans[0].orphaned = time.Now().Add(-24 * time.Hour)
	f.assignPositions(nil)
	f.replaceFile("other", trackedText)
	require.Zero(t, f.pollFile("other").position.Offset)
	var compressed bytes.Buffer
	writer := gzip.NewWriter(&compressed)
	_, err := writer.Write([]byte(trackedText))
	require.NoError(t, errors.Join(err, writer.Close()))
	f.replaceFile("log.1.gz", compressed.String())
	require.EqualValues(t, len(trackedText), f.pollFile("log.1.gz").position.Offset)
}
