package container_test

import (
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/internal/format/framing"
	"github.com/agentaudit/agentaudit/internal/format/framing/container"
)

const at = "2026-09-14T09:30:06.280000123Z"

func cri(stream, text string, partial bool) string {
	return fmt.Sprintf("%s %s %s %s\n", at, stream, map[bool]string{true: "P", false: "F"}[partial], text)
}

func docker(stream, text string, partial bool) string {
	if !partial {
		text += "\n"
	}
	quoted, _ := json.Marshal(text)
	return fmt.Sprintf(`{"log":%s,"stream":%q,"time":%q}`+"\n", quoted, stream, at)
}

func pieces(t testing.TB, text string) (texts []string, lines []int) {
	for piece, err := range container.Frame(framing.SplitLines)(strings.NewReader(text)) {
		require.NoError(t, err)
		texts, lines = append(texts, piece.Text), append(lines, piece.Line)
	}
	return texts, lines
}

func TestWrappedLinesAreTheProgramsOwn(t *testing.T) {
	long := strings.Repeat("x", 300<<10)
	for name, tc := range map[string]struct {
		text  string
		want  []string
		lines []int
	}{
		"plain":           {"{}\n" + at + "\tinfo\trequest\n", []string{"{}", at + "\tinfo\trequest"}, []int{1, 2}},
		"plain, untabbed": {at + " info request", []string{at + " info request"}, []int{1}},
		"timestamps":      {at + " {}\n" + at + " " + at + "\tinfo", []string{"{}", at + "\tinfo"}, []int{1, 2}},
		"a message first": {at + " 2026/09/14 ready\n" + at + " {}", []string{at + " 2026/09/14 ready", "{}"}, []int{1, 2}},
		"parts":           {cri("stdout", "a ", true) + cri("stdout", " b", false) + cri("stdout", "c", false), []string{"a  b", "c"}, []int{1, 3}},
		"an empty end":    {cri("stdout", "a", true) + at + " stdout F\n" + cri("stdout", "c", false), []string{"a", "c"}, []int{1, 3}},
		"a long line":     {cri("stdout", long, true) + cri("stdout", long, false) + cri("stdout", "c", false), []string{long + long, "c"}, []int{1, 3}},
		"cut short":       {cri("stdout", "a", true) + cri("stderr", "b", false), []string{"a", "b"}, []int{1, 2}},
		"a shipper's":     {`{"log":"a"}` + "\n" + `{"log":"b"}`, []string{"a", "b"}, []int{1, 2}},
		"journalctl":      {"-- Journal begins at noon. --\nSep 14 09:30:06 host unit[1]: a\n", []string{"a"}, []int{2}},
		"prose":           {"cannot reach the upstream host {\"a\":1}", []string{"cannot reach the upstream host {\"a\":1}"}, []int{1}},
		"indented JSON":   {"web-1  | {\nweb-1  |   \"a\": 1\nweb-1  | }", []string{"{", `"a": 1`, "}"}, []int{1, 2, 3}},
		"saved on Windows": {
			"\ufeff" + strings.ReplaceAll(cri("stdout", "a", true)+cri("stdout", "b", false), "\n", "\r\n"), []string{"ab"}, []int{1},
		},
	} {
		texts, lines := pieces(t, tc.text)
		require.Equal(t, tc.want, texts, name)
		require.Equal(t, tc.lines, lines, name)
	}
}

func TestInterleavedStreamsGiveTheSameLinesWhereverAFileIsCut(t *testing.T) {
	for size, wrap := range map[int]func(string, string, bool) string{1: cri, 16 << 10: docker} {
		random := rand.New(rand.NewPCG(1, 2))
		var text string
		var want []string
		open := map[string]string{}
		for i := 0; i < 100 || len(open) > 0; i++ {
			stream, partial, word := []string{"stdout", "stderr"}[random.IntN(2)], random.IntN(2) == 0, fmt.Sprintf(`"%*d"`, size, i)
			text += wrap(stream, word, partial)
			if open[stream] += word; !partial {
				want = append(want, open[stream])
				delete(open, stream)
			}
		}
		got, lines := pieces(t, text)
		require.ElementsMatch(t, want, got)

		for before := 0; text != ""; {
			n := container.MeasureEntry([]byte(text))
			require.Positive(t, n)
			require.Zero(t, container.MeasureEntry([]byte(text[:n-1])))
			run, places := pieces(t, text[:n])
			for i := range run {
				require.Equal(t, fmt.Sprint(got[i], lines[i]), fmt.Sprint(run[i], before+places[i]))
			}
			before += strings.Count(text[:n], "\n")
			text, got, lines = text[n:], got[len(run):], lines[len(run):]
		}
	}
}

func TestABrokenStreamEndsInItsErrorAndNoHalfLine(t *testing.T) {
	for _, text := range []string{"{", cri("stdout", strings.Repeat("a", 100), true)} {
		var errs []error
		for _, err := range container.Frame(framing.SplitLines)(io.MultiReader(strings.NewReader(text), iotest.ErrReader(io.ErrUnexpectedEOF))) {
			errs = append(errs, err)
		}
		require.Equal(t, []error{io.ErrUnexpectedEOF}, errs)
	}
}

func FuzzLinesKeepTheirOrderAndPlaces(f *testing.F) {
	f.Add(cri("stdout", "a", true) + cri("stderr", "b", true) + cri("stdout", "c", false) + docker("stderr", "d", false))
	f.Add("<13>1 - host app - - [a b=\"c\"] {}\n[pod/a/b] " + at + " {}\nSep 14 09:30:06 host unit[1]: a")
	f.Fuzz(func(t *testing.T, text string) {
		_, lines := pieces(t, text)
		require.IsIncreasing(t, lines)
		require.LessOrEqual(t, container.MeasureEntry([]byte(text)), len(text))
	})
}
