package fileaccess

import (
	"os"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

var quoteRemover = strings.NewReplacer(`"`, "", "'", "")

// analyzeWords analyzes a script that exceeds a size or work limit, so that padding cannot hide a command. It
// splits text at operators and spaces instead of parsing it, and treats a segment as a command only if it
// starts with a program in programKinds.
func (l *List) analyzeWords(dir, text string) {
	s := interpreter{list: l, dir: dir}
	// The fallback has a separate budget, shared by all of the call's commands.
	parserWork := l.work
	l.work = l.fallbackWork
	defer func() { l.work, l.fallbackWork = parserWork, l.work }()
	for segment := range strings.FieldsFuncSeq(text, func(r rune) bool { return strings.ContainsRune(";&|()`\n", r) }) {
		if len(segment) > maxScriptBytes {
			// The middle of the segment is data, which scanPaths covers.
			segment = segment[:maxPathBytes] + " " + segment[len(segment)-maxPathBytes:]
		}
		s.runWords(strings.Fields(quoteRemover.Replace(segment)))
		if l.work > maxWork {
			l.err = ErrTooComplex
			return
		}
	}
}

func (s *interpreter) runWords(words []string) {
	for i, word := range words {
		name, text, isAssignment := strings.Cut(word, "=")
		switch kind := programKinds[getProgramName(word)]; {
		case isAssignment && syntax.ValidName(name):
			if s.consumeBudget(len(word)) {
				s.assign(name, s.expandWord(text))
			}
		case kind == kindShell || word == "export" || syntax.IsKeyword(word) || strings.HasPrefix(word, "-"):
		case kind == kindUnlisted:
			return
		default:
			if !s.consumeBudget(len(words) * stepCost) {
				return
			}
			words = slices.Clone(words[i:])
			for j := range words {
				words[j] = s.expandWord(words[j])
			}
			s.run(words, nil)
			return
		}
	}
}

func (s *interpreter) expandWord(word string) string {
	if strings.HasPrefix(word, "~") {
		word = s.list.expandPath(word)
	}
	return os.Expand(word, func(name string) string { return s.Get(name).Str })
}
