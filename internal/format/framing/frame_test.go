package framing

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"
)

func splitFrames(t testing.TB, r io.Reader) (frames []string) {
	t.Helper()
	for p, err := range SplitJSON(r) {
		require.NoError(t, err)
		if p.Rejection != nil {
			p.Text = p.Rejection.Cause.Error()
		}
		frames = append(frames, fmt.Sprintf("%d %s", p.Line, p.Text))
	}
	return frames
}

func TestJSONAsPeopleSaveIt(t *testing.T) {
	for name, c := range map[string]struct {
		text string
		want []string
	}{
		"lines":        {"\ufeff{\"a\":1}\r\n\r\n  \n{\"b\":2}", []string{`1 {"a":1}`, `4 {"b":2}`}},
		"array":        {`[{"a":"],\""}, {"b":[{}]}]`, []string{`1 {"a":"],\""}`, `1 {"b":[{}]}`}},
		"array a line": {"[{\"a\":1}]\n[]\n[{\"b\":2},null]\n", []string{`1 {"a":1}`, `3 {"b":2}`, `3 null`}},
		"indented":     {"{\n  \"a\": [\n{}\n]\n}\n{\r\n\"b\": 2}", []string{"1 {\n  \"a\": [\n{}\n]\n}", "6 {\r\n\"b\": 2}"}},
		"cut line":     {"{\"a\":\"x\n{\n{\"b\":2}\n", []string{`1 {"a":"x`, `2 {`, `3 {"b":2}`}},
		"cut item":     {"[\n{\"a\":\"x\n{\"b\":2}\n]", []string{`2 {"a":"x`, `3 {"b":2}`}},
		"text":         {"[info] ready\n{\"a\":1}", []string{`1 [info] ready`, `2 {"a":1}`}},
	} {
		require.Equal(t, c.want, splitFrames(t, strings.NewReader(c.text)), name)
		require.Equal(t, c.want, splitFrames(t, iotest.OneByteReader(strings.NewReader(c.text))), name)
	}
}

func TestOversizedLineDoesNotAffectTheNext(t *testing.T) {
	full := strings.Repeat("x", MaxSize)
	frames := splitFrames(t, strings.NewReader(full+"\r\n"+full+"x\n{}"))
	require.Len(t, frames, 3)
	require.Len(t, frames[0], MaxSize+2)
	require.Equal(t, []string{"2 larger than the limit of 32 MiB", "3 {}"}, frames[1:])
}

func TestReadErrorYieldsNoPartialLine(t *testing.T) {
	broken := errors.New("reset")
	var got []any
	for p, err := range SplitLines(io.MultiReader(strings.NewReader("one\ntw"), iotest.ErrReader(broken))) {
		got = append(got, p.Text, err)
	}
	require.Equal(t, []any{"one", nil, "", broken}, got)
}

func FuzzJSON(f *testing.F) {
	f.Add("[{\"a\":\"]\"},\n{]}\n{\n\"b\":1}\n\ufeffx")
	f.Add(`[{"a":"x\\"},{"b":"\\\"}x\"","c":"\` + "\n" + `{"d":"\\\\"}]`)
	f.Fuzz(func(t *testing.T, text string) {
		whole := splitFrames(t, strings.NewReader(text))
		require.Equal(t, whole, splitFrames(t, iotest.OneByteReader(strings.NewReader(text))))
		require.Equal(t, strings.Count(text, "x"), strings.Count(strings.Join(whole, ""), "x"), "text was lost")
	})
}
