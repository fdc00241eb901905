package jsonvalue

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func canonicalize(t testing.TB, text string) string {
	t.Helper()
	v, err := Parse(text)
	require.NoError(t, err)
	return string(Append(nil, v.Raw()))
}

func TestCanonicalForm(t *testing.T) {
	for in, want := range map[string]string{
		`{"b":1,"a":[true,null,{"z":"","é":0,"Z":-0}]}`:       `{"a": [true, null, {"Z": 0, "z": "", "é": 0}], "b": 1}`,
		`[1.0,1e-5,1E16,0.0001,1e15,-0.0,1.5e300]`:            `[1.0, 1e-05, 1e+16, 0.0001, 1000000000000000.0, -0.0, 1.5e+300]`,
		`[9007199254740993,18446744073709551615,1e999]`:       `[9007199254740993, "18446744073709551615", "1e999"]`,
		`"\u0000\u001b\n\/\u2028\u007f<"`:                     "\"\\u0000\\u001b\\n/\u2028\x7f<\"",
		"[\"\\ud83d\",\"\\ud83d\\ude00\",\"\xff\"]":           "[\"\ufffd\", \"😀\", \"\ufffd\"]",
		"\ufeff\ufeff {\"a\":1,\"a\":2}\r\n":                  `{"a": 2}`,
		"{\"raw\":\"a\x00\tb\nc\",\"path\":\"C:\\users\\x\"}": `{"path": "C:\\users\\x", "raw": "a\u0000\tb\nc"}`,
	} {
		require.Equal(t, want, canonicalize(t, in), in)
	}
}

func TestErrorsNameTheCauseAndQuoteNothing(t *testing.T) {
	for in, want := range map[string]string{
		"":                       "empty",
		`{"secret":`:             "cut short",
		`{"secret" 1}`:           "invalid JSON at byte 10",
		`secret`:                 "invalid JSON at byte 0",
		`{} secret`:              "more text follows",
		strings.Repeat("[", 129): "limit of 128 levels",
		"[" + strings.Repeat("0,", MaxTokens-2) + "0]":            "limit of 1000000",
		"[" + strings.Repeat(`{"a":0},`, MaxTokens/4-1) + "0,{}]": "limit of 1000000",
	} {
		_, err := Parse(in)
		require.ErrorContains(t, err, want)
		require.NotContains(t, err.Error(), "secret")
	}
	canonicalize(t, strings.Repeat("[", 128)+strings.Repeat("]", 128))
}

func TestLayoutCacheHandlesHashCollisions(t *testing.T) {
	// A key's hash takes only its length, its middle and its end.
	for range 2 {
		require.Equal(t, `{"a--": 1, "b--": 2}`, canonicalize(t, `{"a--":1,"b--":2}`))
		require.Equal(t, `{"a--": 2, "b--": 1}`, canonicalize(t, `{"b--":1,"a--":2}`))
		require.Equal(t, `{"\"--": 2, "c--": 1}`, canonicalize(t, `{"c--":1,"\"--":2}`))
	}
}

func TestOnlyPayloadsAreLimitedInTokens(t *testing.T) {
	objects := strings.Repeat(`{"a":0},`, MaxTokens/4-1)
	_, err := Parse("[" + objects + "{}]")
	require.NoError(t, err)
	stored, err := ParseDepth("["+objects+objects+"{}]", MaxDepth)
	require.NoError(t, err)
	require.Equal(t, MaxTokens/2-1, stored.Len())
}

func TestLastKeyWinsInAWideObject(t *testing.T) {
	var text strings.Builder
	for i := range 50_000 {
		fmt.Fprintf(&text, `"k%d":{"old":%d},`, i, i)
	}
	v, err := Parse("{" + text.String() + `"k3":null,"k40000":"new"}`)
	require.NoError(t, err)
	require.Equal(t, 50_000, v.Len())
	require.False(t, v.Get("k3").IsSet())
	require.Equal(t, "new", v.Get("k40000").Str())
	require.Equal(t, "49999", v.Get("k49999", "old").Text())
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{`{"a":[1,2.5,"\ud83d",null],"b":{"c":true}}`, "\"a\tb\\q\"", `[1e400,-0]`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if v, err := Parse(text); err == nil {
			once := string(Append(nil, v.Raw()))
			require.NotContains(t, once, "\n")
			require.Equal(t, once, canonicalize(t, once))
		}
	})
}
