package filetail_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// equalHead is one entry that fills a file's first 4 KiB.
var equalHead = fmt.Sprintf(`{"x-request-id":"head","padding":%q}`+"\n", strings.Repeat("x", 5000))

func (f *follower) writePositions(text string) {
	require.NoError(f.t, os.MkdirAll(f.cfg.Positions, 0o700))
	require.NoError(f.t, os.WriteFile(filepath.Join(f.cfg.Positions, "nop.envoy.1.json"), []byte(text), 0o600))
}

// writeOld writes a file that needs no time to settle.
func (f *follower) writeOld(name, text string) {
	f.write("temporary", text)
	require.NoError(f.t, os.Chtimes(filepath.Join(f.dir, "temporary"), time.Time{}, time.Now().Add(-time.Minute)))
	f.rename("temporary", name)
}

func (f *follower) rename(from, to string) {
	require.NoError(f.t, os.Rename(filepath.Join(f.dir, from), filepath.Join(f.dir, to)))
}

// expectOnce is expect for inputs that must also have distinct ids.
func (f *follower) expectOnce(expected ...string) {
	f.t.Helper()
	f.expect(expected...)
	f.when("", func() bool {
		require.Len(f.t, f.distinct(), len(expected))
		return true
	})
}

func TestFilesWithEqualContentAreAllRead(t *testing.T) {
	t.Parallel()
	f := newFollower(t)
	f.write("log-a", equalHead+entry("a1"))
	f.write("log-b", equalHead+entry("b1"))
	f.write("log-c", equalHead+entry("a1"))
	f.start()
	expected := []string{"head", "a1", "head", "b1", "head", "a1"}
	f.expectOnce(expected...)

	// Each keeps its own position through a restart and a rotation.
	f.stop()
	require.NoError(t, os.Remove(filepath.Join(f.dir, "log-b")))
	f.writeOld("log-b.1.gz", zipped(t, equalHead+entry("b1")+entry("b2")))
	f.write("log-b", equalHead+entry("b3"))
	f.rename("log-a", "log-a.1")
	f.write("log-a.1", entry("a2"))
	f.write("log-c", entry("c2"))
	f.start()
	f.expectOnce(append(expected, "b2", "head", "b3", "a2", "c2")...)
}

func TestEachRotationIsReadOnceDespiteAnEqualHead(t *testing.T) {
	t.Parallel()
	for name, rotate := range map[string]func(f *follower, text string){
		"rename":                    func(f *follower, _ string) { f.rename("log", "log.1") },
		"rename out of the pattern": func(f *follower, _ string) { f.rename("log", "archive") },
		"copytruncate": func(f *follower, text string) {
			require.NoError(f.t, os.WriteFile(filepath.Join(f.dir, "log.1"), []byte(text), 0o600))
			time.Sleep(50 * time.Millisecond) // Some polls see both files.
			require.NoError(f.t, os.Truncate(filepath.Join(f.dir, "log"), 0))
		},
		"gzip": func(f *follower, text string) {
			f.writeOld("log.1.gz", zipped(f.t, text))
			require.NoError(f.t, os.Remove(filepath.Join(f.dir, "log")))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFollower(t)
			f.start()
			var expected []string
			for _, id := range []string{"a", "b", "c"} {
				f.write("log", equalHead+entry(id))
				expected = append(expected, "head", id)
				f.expectOnce(expected...)
				rotate(f, equalHead+entry(id))
			}
			// A copy that was mistaken for a new file would be read after it has settled.
			time.Sleep(2500 * time.Millisecond)
			f.expectOnce(expected...)
		})
	}
}

func TestADeletedFileIsReadToItsEnd(t *testing.T) {
	t.Parallel()
	f := newFollower(t)
	f.write("log", entry("a"))
	f.start()
	f.expect("a")
	f.rename("log", "archive")
	f.write("archive", entry("b")+"{")
	require.NoError(t, os.Remove(filepath.Join(f.dir, "archive")))
	f.expect("a", "b", "JSON cut short after 1 bytes")
}

func TestACorruptGzipFileLeavesOneRecord(t *testing.T) {
	t.Parallel()
	const corrupt = "the gzip file is corrupt: the rest of it cannot be read"
	const truncated = "the gzip file broke off in this line: it is read again if it grows"
	valid := zipped(t, entry("a")+entry("b"))
	flipByte := func(index int) string { return valid[:index] + string([]byte{^valid[index]}) + valid[index+1:] }
	for name, tc := range map[string]struct {
		content  string
		expected []string
	}{
		"header":               {flipByte(2), []string{corrupt}},
		"first block":          {flipByte(11), []string{corrupt}},
		"checksum":             {flipByte(len(valid) - 6), []string{"a", "b", corrupt}},
		"ends in the header":   {valid[:5], []string{truncated}},
		"ends between entries": {valid[:strings.Index(valid, entry("b"))], []string{"a", truncated}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFollower(t)
			f.writeOld("log.gz", tc.content)
			f.start()
			f.expect(tc.expected...)
			f.stop()
			f.write("log", entry("later"))
			f.start()
			f.when("the later file", func() bool { return slices.Contains(f.seen, "later") })
			f.expect(append(tc.expected, "later")...)
		})
	}
}

// The first release wrote positions.v1.json after it had read two entries of each file.
func TestPositionsOfTheFirstReleaseAreResumed(t *testing.T) {
	t.Parallel()
	f := newFollower(t)
	saved, err := os.ReadFile(filepath.Join("testdata", "positions.v1.json"))
	require.NoError(t, err)
	f.writePositions(string(saved))
	f.writeOld("log.3.gz", zipped(t, entry("a1")+entry("a2")))
	f.writeOld("log.2.gz", zipped(t, entry("b1")+entry("b2")+entry("b3")))
	f.write("log", entry("c1")+entry("c2")+entry("c3"))
	f.start()
	f.when("the last entry", func() bool { return slices.Contains(f.seen, "c3") })
	f.expect("b3", "c3")
}
