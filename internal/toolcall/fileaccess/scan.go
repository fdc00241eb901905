package fileaccess

import (
	"regexp"
	"strings"
)

var writeKeywordPattern = regexp.MustCompile(`(?i)write|dump\(|remove|unlink|rename|replace\(|truncate|chmod|move|copy|rmtree|rmsync|` +
	`\b(rm|mv|cp|rd|del|tee|sed)\b|set-content|add-content|clear-content|out-file|new-item|["'][war][b+]+["']|["'][wa]["']|[^=-]>`)

// scanPaths handles text in a language that is not parsed. Each path-like word is added as a read, and also as
// a write if text matches writeKeywordPattern.
func (l *List) scanPaths(dir, text string) {
	var mode Mode
	addCandidate := func(word string) {
		if !strings.ContainsAny(word, `/\.`) || strings.Trim(word, `/\.*`) == "" {
			return
		}
		if mode == 0 {
			if mode = Read; len(text) > maxScriptBytes || writeKeywordPattern.MatchString(text) {
				mode |= Write
			}
		}
		// Long text is mostly data, so a word counts only if it starts like a path.
		if len(text) <= maxScriptBytes || strings.ContainsAny(word[:1], `/~$%.`) {
			l.AddFile(dir, word, mode)
		}
	}
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return r <= ' ' || strings.ContainsRune("\"'`()<>|;,=&+", r) }) {
		addCandidate(word)
	}
	// A quoted path may contain spaces, as the state directory on macOS does.
	for quoted := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '"' || r == '\'' || r == '\n' }) {
		if strings.Contains(quoted, " ") && (quoted[0] == '/' || quoted[0] == '~' || len(quoted) > 1 && quoted[1] == ':') {
			addCandidate(quoted)
		}
	}
}
