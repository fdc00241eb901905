package jsonedit

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"strings"

	"github.com/agentaudit/agentaudit/internal/hook/catalog"
	"github.com/agentaudit/agentaudit/internal/platform/textfile"
)

// FindUnsupportedSyntax returns the first construct that is not in accepted, and its line number. The line
// is 0 if there is none.
func (d *Document) FindUnsupportedSyntax(accepted catalog.Syntax) (description string, line int) {
	if accepted&catalog.JSON5 != 0 {
		return "", 0
	}
	text, hasBOM := strings.CutPrefix(d.text, textfile.BOM)
	if hasBOM && accepted&catalog.BOM == 0 {
		return "a byte order mark", 1
	}
	p, plain := &parser{text: text}, []byte(text)
	_, _ = p.parseValue(0) // It has been parsed before.
	p.peekByte()
	for _, span := range p.comments {
		if accepted&catalog.Comments == 0 {
			return "a comment", getLineNumber(text, span[0])
		}
		copy(plain[span[0]:], strings.Repeat(" ", span[1]-span[0]))
	}
	if err, ok := errors.AsType[*jsontext.SyntacticError](json.Unmarshal(plain, new(jsontext.Value), lenient)); ok {
		return "a trailing comma or other non-JSON syntax", getLineNumber(text, int(err.ByteOffset))
	}
	return "", 0
}

func getLineNumber(text string, offset int) int {
	return 1 + strings.Count(text[:max(offset, 0)], "\n")
}
