package jsonedit

import (
	"encoding/json/jsontext"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var path = []string{"hooks", "Stop"}

// layouts are texts before and after 1 is appended at path.
var layouts = map[string][2]string{
	"empty":     {"{}\n", "{\n  \"hooks\": {\n    \"Stop\": [\n      1\n    ]\n  }\n}\n"},
	"one line":  {`{"a":1.50}`, `{"a":1.50, "hooks": {"Stop":[1]}}`},
	"BOM, CRLF": {"\ufeff{\r\n\t\"hooks\": {\r\n\t\t\"Stop\": [\r\n\t\t\t0\r\n\t\t]\r\n\t}\r\n}  \r\n", "\ufeff{\r\n\t\"hooks\": {\r\n\t\t\"Stop\": [\r\n\t\t\t0,\r\n\t\t\t1\r\n\t\t]\r\n\t}\r\n}  \r\n"},
	"comments":  {"/* a */ {hooks: {Stop: [\n  '//' // b ]\n]}} // c", "/* a */ {hooks: {Stop: [\n  '//', // b ]\n  1\n]}} // c"},
	"commas":    {"{\"hooks\": {\"Stop\": [\n  0,\n],},}", "{\"hooks\": {\"Stop\": [\n  0,\n  1,\n],},}"},
	"shadowing": {`{"hooks": 5, "hooks": {}}`, `{"hooks": 5, "hooks": { "Stop": [1]}}`},
	"twice":     {`{"hooks": 5, "hooks": {"Stop": [0]}}`, `{"hooks": 5, "hooks": {"Stop": [0, 1]}}`},
}

func removeLast(doc *Document) {
	items := doc.Root.Get(path...).Items()
	doc.Remove(items[len(items)-1])
}

func requireText(t *testing.T, doc *Document) string {
	text, err := doc.Result()
	require.NoError(t, err)
	return text
}

func TestEditPreservesLayoutAndIsReversible(t *testing.T) {
	for name, texts := range layouts {
		doc, err := ParseDocument(texts[0])
		require.NoError(t, err, name)
		doc.Append(path, 1)
		require.Equal(t, texts[1], requireText(t, doc), name)
		removeLast(doc)
		require.Equal(t, texts[0], requireText(t, doc), name)
	}
}

func TestErrorsIncludeLocation(t *testing.T) {
	for input, expected := range map[string]string{
		"{\n\"a\": 1\n\"b\": 2}":           "line 3: expected , or }",
		"{\"a\": \"open\n}":                "line 1: expected a value",
		"{} {}":                            "expected the end of the file",
		"{ /* open }":                      "expected a key",
		"[]":                               "expected an object",
		`{"a":` + strings.Repeat("[", 1e6): "levels of nesting",
		`{"hooks": []}`:                    "hooks must be an object",
		`{"hooks": {"Stop": {}}}`:          "hooks.Stop must be a list",
	} {
		doc, err := ParseDocument(input)
		if err == nil {
			doc.Append(path, 1)
			_, err = doc.Result()
		}
		require.ErrorContains(t, err, expected)
	}
}

// listOtherMembers returns the keys and source text of the members other than "hooks".
func listOtherMembers(doc *Document) (members []string) {
	for _, n := range doc.Root.Children {
		if n.Key != "hooks" {
			members = append(members, n.Key, n.raw)
		}
	}
	return members
}

func FuzzEditPreservesOtherMembers(f *testing.F) {
	for _, texts := range layouts {
		f.Add(texts[0])
	}
	f.Add("// only a comment")
	f.Add("{\"a\":1 // c\n,\"hooks\":null/**/}")
	f.Fuzz(checkEdit)
}

func TestCommentsArePreservedAtAnyPosition(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	gaps := []string{"", "", "", "", " ", "\n", "\r\n\t", "/* c */", "// c\n", "\n  // c\n  "}
	shapes := []string{
		`{ }`, `{ "a" : 1 }`, `{ "a" : 1 , }`, `{ "hooks" : null }`, `{ "hooks" : { } , "a" : 1 }`, `{ "a" : 1 , "hooks" : { } }`,
		`{ "hooks" : { "Stop" : [ ] , } }`, `{ "hooks" : { "Stop" : [ 0 , 1 ] } }`, `{ "a" : 1 , "hooks" : { "b" : 2 , "Stop" : null } }`,
	}
	for range 3000 {
		input := ""
		for token := range strings.FieldsSeq(shapes[random.IntN(len(shapes))]) {
			input += token + gaps[random.IntN(len(gaps))]
		}
		checkEdit(t, input)
	}
}

func isJSON(text string) bool { return jsontext.Value(text).IsValid(lenient) }

func checkEdit(t *testing.T, input string) {
	doc, err := ParseDocument(input)
	if err != nil {
		return
	}
	if _, line := doc.FindUnsupportedSyntax(0); line == 0 != isJSON(requireText(t, doc)) {
		t.Fatalf("FindUnsupportedSyntax returned line %d", line)
	}
	before, count := listOtherMembers(doc), len(doc.Root.Get(path...).Items())
	doc.Append(path, "new")
	added, err := doc.Result()
	if err != nil {
		require.ErrorContains(t, err, "must be")
		return
	}
	require.Equal(t, before, listOtherMembers(doc))
	require.Equal(t, "new", doc.Root.Get(path...).Items()[count].Text())
	removeLast(doc)
	removed, err := doc.Result()
	require.NoError(t, err, "%q", input)
	require.Equal(t, before, listOtherMembers(doc))
	for _, output := range []string{added, removed} {
		require.Equal(t, strings.Count(input, "/"), strings.Count(output, "/"), "a comment was lost from %q", input)
		require.True(t, !isJSON(input) || isJSON(output), "no longer plain JSON: %s", output)
	}
}
