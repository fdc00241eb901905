package jsonvalue

import (
	"encoding/json"
	"math/rand/v2"
	"strings"
	"testing"

	"encoding/json/jsontext"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"
)

// fromLibrary converts what encoding/json decoded.
func fromLibrary(dst pcommon.Value, v any) {
	switch v := v.(type) {
	case map[string]any:
		object := dst.SetEmptyMap()
		for key, member := range v {
			fromLibrary(object.PutEmpty(key), member)
		}
	case []any:
		list := dst.SetEmptySlice()
		for _, item := range v {
			fromLibrary(list.AppendEmpty(), item)
		}
	case json.Number:
		if n, err := v.Int64(); err == nil {
			dst.SetInt(n)
		} else if f, err := v.Float64(); err == nil && strings.ContainsAny(v.String(), ".eE") {
			dst.SetDouble(f)
		} else {
			dst.SetStr(v.String())
		}
	default:
		_ = dst.FromRaw(v) // A string, a boolean or nil.
	}
}

func FuzzParseAgreesWithTheLibraries(f *testing.F) {
	for _, seed := range []string{
		`{"a":[1,-2.5e+3,0,true,false,null,{},[]],"b":{"a":1,"a":null},"a":{"":""}}`, `[1,]`, `{"a":1,}`, `[,1]`, `01`, `1.`, `-`, `nul`, `"\`,
		`"\ud83d\ude00\ud83d\u0041\ude00\ud83d\ud83d\ude00\u00E9"`, `"a long run of text\n\"\\\/\b\f\r\t é and more"`, "\"\xe2\x82\\n\xff\"", "[1\x00]",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		quoted, _ := jsontext.AppendQuote(nil, text) // It replaces invalid UTF-8.
		require.Equal(t, string(quoted), string(AppendString(nil, text)))

		text = Trim(text)
		got, err := ParseDepth(text, 10_000)
		if !jsontext.Value(text).IsValid(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)) {
			// Only strings are read more leniently.
			require.True(t, err != nil || strings.Contains(text, `"`) && strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r == '\\' }))
			return
		}
		require.NoError(t, err)
		var decoded any
		decoder := json.NewDecoder(strings.NewReader(text))
		decoder.UseNumber()
		require.NoError(t, decoder.Decode(&decoded))
		want := pcommon.NewValueEmpty()
		fromLibrary(want, decoded)
		require.True(t, want.Equal(got.Raw()), "%s, not %s", Append(nil, got.Raw()), Append(nil, want))
	})
}

func TestEscapesAreDecodedAtEveryOffset(t *testing.T) {
	parts := [][2]string{
		{`\n`, "\n"}, {`\"`, `"`}, {`\\`, `\`}, {`\u00e9`, "é"}, {`\ud83d\ude00`, "😀"}, {`\ud83d `, "\ufffd "}, {`\q`, `\q`}, {`\u12 `, `\u12 `},
		{"é", "é"}, {"\xff", "\ufffd"}, {"\x00", "\x00"}, {"#", "#"}, {"]", "]"}, {"n", "n"}, {strings.Repeat("x", 61), strings.Repeat("x", 61)},
	}
	random := rand.New(rand.NewPCG(1, 1))
	for range 3000 {
		text, want := `["`, ""
		for range random.IntN(200) {
			part := parts[random.IntN(len(parts))]
			text, want = text+part[0], want+part[1]
		}
		v, err := Parse(text + `","` + strings.Repeat("y", random.IntN(500)) + `"]`)
		require.NoError(t, err)
		require.Equal(t, want, v.At(0).Str())
		_, err = Parse(text[:2+random.IntN(len(text)-1)])
		require.ErrorContains(t, err, "cut short")
	}
}
