package litellm

import (
	"strings"

	"github.com/agentaudit/agentaudit/internal/record/jsonvalue"
)

// minVector is the length of text from which a list of numbers counts as a vector.
const minVector = 256

// parse reads a record, and repairs one that a client's request or a model's response
// would otherwise keep out of the evidence.
func parse(text string) (jsonvalue.Value, error) {
	v, err := jsonvalue.Parse(text)
	if err != nil {
		if repaired, repairErr := jsonvalue.Parse(repairJSON(text)); repairErr == nil {
			return repaired, nil
		}
	}
	return v, err
}

// repairJSON quotes Python's NaN and Infinity, which the proxy takes from clients and logs,
// and vectors, whose numbers pass the limit on values in a large batch of embeddings.
func repairJSON(text string) string {
	var repaired strings.Builder
	done, inString := 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '"':
			inString = !inString
		case inString && c == '\\':
			i++
		case !inString:
			if n := needsQuotes(text[i:]); n > 0 {
				repaired.WriteString(text[done:i])
				repaired.WriteString(`"` + text[i:i+n] + `"`)
				done, i = i+n, i+n-1
			}
		}
	}
	repaired.WriteString(text[done:])
	return repaired.String()
}

// needsQuotes returns the length of such a value at the start of s, or 0.
func needsQuotes(s string) int {
	for _, word := range [...]string{"NaN", "Infinity", "-Infinity"} {
		if strings.HasPrefix(s, word) {
			return len(word)
		}
	}
	if s[0] == '[' {
		rest := strings.TrimLeft(s[1:], "0123456789+-.eE, ")
		if n := len(s) - len(rest) + 1; n >= minVector && strings.HasPrefix(rest, "]") {
			return n
		}
	}
	return 0
}
