// Package fileaccess determines which files a tool call would read or modify, by static analysis of the call's
// text. It handles common path syntax but not paths computed at run time, so it guards against accidents and
// not against a determined agent.
package fileaccess

import (
	"errors"
	"fmt"
	"math"
	"path"
	"slices"
	"strings"
)

// A Mode is a set of file access types.
type Mode uint8

// The modes.
const (
	Read Mode = 1 << iota
	Write
)

// A scope specifies which descendants of a path an access also covers.
type scope uint8

const (
	scopePath scope = iota
	// scopeShallow excludes hidden directories and is limited to two levels, so that a search of a home directory
	// or a disk does not count as reading all of its files.
	scopeShallow
	scopeRecursive
)

const (
	maxAccesses  = 100_000
	maxPathBytes = 4096
)

// ErrTooManyPaths indicates that a call has more than maxAccesses paths.
var ErrTooManyPaths = fmt.Errorf("the call names more than %d files", maxAccesses)

// ErrTooComplex indicates that a command exceeds the nesting limit or the work budget.
var ErrTooComplex = errors.New("the command is nested too deeply or is too long to analyze")

type access struct {
	// path is absolute and in lower case, and its components may be shell patterns.
	path  []component
	mode  Mode
	scope scope
	// name, if set, is the pattern after "**/". The access covers only files that match it.
	name component
	// nameMask is a superset of the nameMask of every PathPattern that can match.
	nameMask uint64
}

// A component is one element of a path. isGlob is true if it is a shell pattern.
type component struct {
	text   string
	isGlob bool
}

// An Env is the assumed environment of the agent.
type Env struct {
	Home string
	// Variables are the shell variables whose values are known.
	Variables map[string]string
}

// A List collects the file accesses of one tool call.
type List struct {
	Env *Env
	// ControlsAudit is true if a command uninstalls or stops agentaudit, or operates on its keys.
	ControlsAudit bool

	accesses []access
	err      error
	// work and fallbackWork are the budgets consumed by the parser and by analyzeWords.
	work, fallbackWork int
}

// AddFile adds an access to the path name, relative to dir.
func (l *List) AddFile(dir, name string, mode Mode) {
	l.addAccess(dir, l.expandPath(name), mode, scopePath)
}

// AddSearchRoot adds the directory name, relative to dir, that a tool traverses.
func (l *List) AddSearchRoot(dir, name string, mode Mode) {
	l.addAccess(dir, l.expandPath(name), mode, scopeShallow)
}

// expandPath normalizes name and expands a leading "~" or known variable.
func (l *List) expandPath(name string) string {
	name = strings.TrimPrefix(strings.ReplaceAll(strings.TrimSpace(name), `\`, "/"), "file://")
	first, rest, _ := strings.Cut(name, "/")
	if strings.HasPrefix(first, "~") {
		return l.Env.Home + "/" + rest
	}
	if variable := strings.Trim(strings.TrimPrefix(first, "$env:"), "${}%"); variable != first {
		if known := l.Env.getVariable(variable); known != "" {
			return known + "/" + rest
		}
	}
	return name
}

func (e *Env) getVariable(variable string) string {
	if variable == "HOME" || variable == "USERPROFILE" {
		return e.Home
	}
	return e.Variables[variable]
}

func (l *List) addAccess(dir, name string, mode Mode, r scope) {
	if name == "" || mode == 0 {
		return
	}
	if len(l.accesses) == maxAccesses {
		l.err = ErrTooManyPaths
		return
	}
	// A longer string is not a path that an operating system would open.
	if absolute := resolvePath(dir, name); len(absolute) <= maxPathBytes {
		a := access{path: splitPath(absolute), mode: mode, scope: r}
		if index := slices.Index(a.path, component{"**", true}); index >= 0 {
			if last := a.path[len(a.path)-1]; strings.Trim(last.text, "*") != "" {
				a.name = last
			}
			a.path, a.scope = a.path[:index], max(r, scopeShallow)
		}
		if a.nameMask = computeNameMask(a.path); a.scope != scopePath || slices.ContainsFunc(a.path, func(p component) bool { return p.isGlob }) {
			a.nameMask = math.MaxUint64
		}
		l.accesses = append(l.accesses, a)
	}
}

// resolvePath resolves name against dir. The drive of a Windows path is its first component.
func resolvePath(dir, name string) string {
	if strings.HasPrefix(name, "/") || len(name) > 1 && name[1] == ':' {
		return path.Clean(name)
	}
	if dir == "" || len(dir) > maxPathBytes {
		dir = unknownValue
	}
	return path.Join(strings.ReplaceAll(dir, `\`, "/"), name)
}

// splitPath returns name's components in lower case, since macOS and Windows file systems ignore case.
func splitPath(name string) []component {
	parts := make([]component, 0, 8)
	for text := range strings.FieldsFuncSeq(strings.ToLower(name), func(r rune) bool { return r == '/' || r == '\\' }) {
		parts = append(parts, component{strings.ReplaceAll(text, "[!", "[^"), strings.ContainsAny(text, "*?[")})
	}
	return parts
}

// Matches reports whether an access with mode matches one of patterns.
func (l *List) Matches(mode Mode, patterns []PathPattern) (bool, error) {
	for i := range l.accesses {
		for j := 0; l.accesses[i].mode&mode != 0 && j < len(patterns); j++ {
			if patterns[j].matchesAccess(&l.accesses[i]) {
				return true, nil
			}
		}
	}
	return false, l.err
}

// A PathPattern matches a file, or a directory and all of its contents.
type PathPattern struct {
	parts    []component
	anywhere bool
	nameMask uint64
}

func newPathPattern(pattern string, anywhere bool) PathPattern {
	parts := splitPath(pattern)
	return PathPattern{parts, anywhere, computeNameMask(parts)}
}

// computeNameMask sets one bit per literal component. The mask excludes most patterns without string
// comparison.
func computeNameMask(parts []component) (bits uint64) {
	for _, p := range parts {
		if !p.isGlob {
			bits |= 1 << ((len(p.text) + 7*int(p.text[len(p.text)/2])) % 64)
		}
	}
	return bits
}

// ParsePatterns parses a pattern that starts with "/", with "~/" for any home directory, or with "**/" for any
// directory. Its components may contain * and ?.
func (e *Env) ParsePatterns(pattern string) ([]PathPattern, error) {
	if _, err := path.Match(strings.ReplaceAll(pattern, `\`, "/"), ""); err != nil {
		return nil, fmt.Errorf("path %q: %w", pattern, err)
	}
	rest, anywhere := strings.CutPrefix(pattern, "**/")
	switch {
	case strings.Contains(rest, "**") || anywhere && len(splitPath(rest)) == 0:
		return nil, errors.New(`a path may have "**/" only at its start, before a name: a directory includes all of its contents`)
	case anywhere:
		return []PathPattern{newPathPattern(rest, true)}, nil
	case strings.HasPrefix(pattern, "~/"):
		var patterns []PathPattern
		for _, home := range []string{e.Home, "/home/*", "/Users/*", "/root", "?:/Users/*"} {
			patterns = append(patterns, newPathPattern(home+pattern[1:], false))
		}
		return patterns, nil
	case strings.HasPrefix(pattern, "/") || len(pattern) > 1 && pattern[1] == ':':
		return []PathPattern{newPathPattern(resolvePath("", pattern), false)}, nil
	}
	return nil, fmt.Errorf(`path %q must start with "/", "~/" or "**/"`, pattern)
}

func (p *PathPattern) matchesAccess(a *access) bool {
	if p.nameMask&^a.nameMask != 0 {
		return false
	}
	if !p.anywhere {
		n := countMatchingPrefix(a.path, p.parts)
		return n == len(p.parts) || n == len(a.path) && a.coversDescendant(p.parts[n:])
	}
	for i := range a.path {
		// Any directory could have a matching descendant, but only the pattern's direct parent is assumed to.
		n := countMatchingPrefix(a.path[i:], p.parts)
		if n == len(p.parts) || n > 0 && n == len(p.parts)-1 && i+n == len(a.path) && a.coversDescendant(p.parts[n:]) {
			return true
		}
	}
	return false
}

func (a *access) coversDescendant(remaining []component) bool {
	if a.name.text != "" {
		if a.scope != scopeRecursive {
			remaining = remaining[len(remaining)-1:]
		}
		return slices.ContainsFunc(remaining, a.name.matches)
	}
	for _, p := range remaining {
		if a.scope == scopeShallow && (p.isHidden() || p.text == "library" || p.text == "appdata") {
			return false
		}
	}
	return a.scope == scopeRecursive || a.scope == scopeShallow && len(remaining) <= 2
}

// countMatchingPrefix counts the leading components that match. Either side may contain globs.
func countMatchingPrefix(accessPath, pattern []component) (n int) {
	for ; n < len(accessPath) && n < len(pattern); n++ {
		u, p := accessPath[n], pattern[n]
		if !p.matches(u) && (!u.isGlob || !u.matches(p) || p.isHidden() && !u.isHidden()) {
			break
		}
	}
	return n
}

func (p component) isHidden() bool { return p.text[0] == '.' }

func (p component) matches(name component) bool {
	if !p.isGlob || p == name {
		return p.text == name.text
	}
	// Fast path for "*" and "?:", which nearly every call is compared with.
	if last := p.text[len(p.text)-1]; p.text == "*" || last == ':' && name.text[len(name.text)-1] != last {
		return last == '*'
	}
	ok, _ := path.Match(p.text, name.text) // A malformed pattern matches nothing.
	return ok
}
