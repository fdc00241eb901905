package filetail_test

import (
	"compress/gzip"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// zipped stores text uncompressed, so that a test can cut it at a known place.
func zipped(t *testing.T, text string) string {
	var out strings.Builder
	w, _ := gzip.NewWriterLevel(&out, gzip.NoCompression)
	fmt.Fprint(w, text)
	require.NoError(t, w.Close())
	return out.String()
}

func TestIDsSurviveCompression(t *testing.T) {
	t.Parallel()
	f := newFollower(t)
	f.write("log", entry("a"))
	f.start()
	f.expect("a")
	f.when("the position", func() bool { return strings.Contains(f.positions(), "head_size") })
	f.stop()
	beforeRotation := f.positions()
	require.NoError(t, os.Remove(filepath.Join(f.dir, "log")))
	f.write("log.1.gz", zipped(t, entry("a")+entry("b")))
	f.start()
	f.expect("a", "b")
	f.write("log.1.gz", zipped(t, entry("c")))
	f.expect("a", "b", "c")
	f.stop()

	// After a crash, the inputs since the saved position are read again.
	first := f.ids[1:]
	f.writePositions(beforeRotation)
	f.seen, f.ids = nil, nil
	f.start()
	f.expect("b", "c")
	require.Equal(t, first, f.ids)
}

func TestIncompleteGzipIsReadAgain(t *testing.T) {
	t.Parallel()
	const stump = "the gzip file broke off in this line: it is read again if it grows"
	whole := zipped(t, entry("a")+strings.Repeat("\n", 5000)+entry("b")+entry("c"))
	cut := strings.Index(whole, `"b"`)
	for _, restart := range []bool{false, true} {
		f := newFollower(t)
		f.write("log.gz", whole[:cut])
		f.start()
		f.expect("a", stump)
		if restart {
			f.when("the position", func() bool { return strings.Contains(f.positions(), "head_size") })
			f.stop()
		}
		f.write("log.gz", whole[cut:])
		require.NoError(t, os.Chtimes(filepath.Join(f.dir, "log.gz"), time.Time{}, time.Now().Add(-time.Minute)))
		if restart {
			f.start()
		}
		f.when("the last line", func() bool { return slices.Contains(f.seen, "c") })
		f.stop()
		require.Equal(t, []string{"a", stump, "b", "c"}, f.distinct())
	}
}

func TestGzipLastLineNeedsNoNewline(t *testing.T) {
	t.Parallel()
	f := newFollower(t)
	f.cfg.Files[0].Format = "agentgateway"
	f.write("log.gz", zipped(t, "2026-09-14T09:30:00Z\tinfo\trequest span.id=a duration=1ms"))
	f.start()
	f.expect("a")
}

// distinct is what readers show: each id once.
func (f *follower) distinct() (shown []string) {
	for i, id := range f.ids {
		if slices.Index(f.ids, id) == i {
			shown = append(shown, f.seen[i])
		}
	}
	return shown
}
