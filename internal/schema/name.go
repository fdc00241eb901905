package schema

import (
	"strings"
	"unicode"
)

const maxNameBytes = 256

// IsName reports whether s has the syntax of a tool name. A model's malformed call can have its
// arguments in the name, which adds other characters.
func IsName(s string) bool {
	return len(s) <= maxNameBytes && !strings.Contains(s, "://") && !strings.ContainsFunc(s, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !unicode.IsMark(r) && !strings.ContainsRune("_-.:/@+", r)
	})
}

// ProgramName returns the form in which programs are compared and digested: "git"
// for /usr/bin/git and for GIT.EXE.
func ProgramName(path string) string {
	return strings.TrimSuffix(strings.ToLower(path[strings.LastIndexAny(path, `/\`)+1:]), ".exe")
}
