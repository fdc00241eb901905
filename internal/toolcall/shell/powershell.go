package shell

import (
	"slices"
	"strings"
)

// A position is the syntactic context of the next PowerShell token.
type position uint8

const (
	atCommand position = iota
	// atCallOperand follows the operator & or ".", where a string names a command too.
	atCallOperand
	inArguments
	inExpression
)

// A scope is an open bracket or double-quoted string.
type scope struct {
	// kind is '(', '{', '@' for a hash table, or '"'.
	kind byte
	// outer is the position after the scope.
	outer position
}

type powerShellScanner struct {
	rest     string
	position position
	scopes   []scope
	visit    func(string) bool
}

var (
	// PowerShell treats typographic quotes as ASCII quotes.
	quoteNormalizer = strings.NewReplacer("‘", "'", "’", "'", "‚", "'", "‛", "'", "“", `"`, "”", `"`, "„", `"`)
	keywords        = strings.Fields(`begin break catch class clean continue do else elseif end enum exit filter finally for
		foreach function if param process switch trap try until using while`)
)

// WalkPowerShell calls visit with each word in command position of a PowerShell
// script. visit returns whether the next word is a command too, as after sudo.
// It makes one pass without recursion, and accepts any text. Simple commands of
// cmd.exe and Bash give the right words too; a here-document ends the scan.
func WalkPowerShell(text string, visit func(word string) (wrapsCommand bool)) {
	s := powerShellScanner{rest: quoteNormalizer.Replace(text), visit: visit}
	for s.rest != "" {
		if s.isInside('"') {
			s.scanStringPart()
		} else {
			s.scanToken()
		}
	}
}

func (s *powerShellScanner) isInside(kind byte) bool {
	return len(s.scopes) > 0 && s.scopes[len(s.scopes)-1].kind == kind
}

// accept consumes prefix if the text starts with it.
func (s *powerShellScanner) accept(prefix string) (found bool) {
	s.rest, found = strings.CutPrefix(s.rest, prefix)
	return found
}

// skipPast consumes the text through terminator, or all of it, and returns what was before terminator.
func (s *powerShellScanner) skipPast(terminator string) (skipped string) {
	skipped, s.rest, _ = strings.Cut(s.rest, terminator)
	return skipped
}

// endOperand moves past a token that is not a command.
func (s *powerShellScanner) endOperand() {
	switch s.position {
	case atCommand:
		s.position = inExpression
	case atCallOperand:
		s.position = inArguments
	}
}

func (s *powerShellScanner) openScope(kind byte) {
	s.endOperand()
	s.scopes = append(s.scopes, scope{kind, s.position})
	s.startStatement()
}

func (s *powerShellScanner) closeScope() {
	if last := len(s.scopes) - 1; last >= 0 {
		s.position, s.scopes = s.scopes[last].outer, s.scopes[:last]
	}
}

func (s *powerShellScanner) startStatement() {
	if s.position = atCommand; s.isInside('@') {
		s.position = inExpression
	}
}

func (s *powerShellScanner) scanStringPart() {
	switch {
	case s.accept(`"`):
		s.closeScope()
	case s.accept("$("):
		s.openScope('(')
	default:
		s.accept("`")
		s.rest = s.rest[min(1, len(s.rest)):]
	}
}

func (s *powerShellScanner) scanToken() {
	switch {
	case s.accept(" "), s.accept("\t"), s.accept("`\r\n"), s.accept("`\n"), s.accept("\\\n"):
	case s.accept("\n"), s.accept("\r"), s.accept(";"):
		s.startStatement()
	case s.accept("<<"):
		s.rest = ""
	case s.accept("<#"):
		s.skipPast("#>")
	case s.accept("#"), s.accept("--%"):
		s.skipPast("\n")
		s.startStatement()
	case s.accept("|"), s.accept("&&"):
		s.position = atCommand
	case s.position == atCommand && (s.accept("&") || s.accept(". ")):
		s.position = atCallOperand
	case s.accept("&"), s.position == inExpression && s.accept("="):
		s.position = atCommand
	case s.accept("@{"):
		s.openScope('@')
	case s.accept("("):
		s.openScope('(')
	case s.accept("{"):
		s.openScope('{')
	case s.accept(")"), s.accept("}"):
		s.closeScope()
	case s.position == atCallOperand && (s.rest[0] == '\'' || s.rest[0] == '"'):
		quote := s.rest[:1]
		s.accept(quote)
		s.scanCommand(s.skipPast(quote))
	case s.accept(`"`):
		s.openScope('"')
	default:
		s.scanOperand()
	}
}

func (s *powerShellScanner) scanOperand() {
	switch {
	case s.accept("'"):
		s.skipPast("'")
	case s.accept("@'"):
		s.skipPast("\n'@")
	case s.accept(`@"`):
		s.skipPast("\n\"@")
	case s.accept("${"):
		s.skipPast("}")
	case s.accept(">&"), s.accept(">"):
	default:
		isExpression := s.position == inExpression || strings.IndexByte("$[@-+!,<", s.rest[0]) >= 0
		word := s.scanWord(isExpression)
		if s.position <= atCallOperand && !isExpression {
			s.scanCommand(word)
			return
		}
	}
	s.endOperand()
}

// scanWord consumes at least one byte.
func (s *powerShellScanner) scanWord(isExpression bool) (word string) {
	end := 0
	for ; end < len(s.rest); end++ {
		c := s.rest[end]
		if end > 0 && (strings.IndexByte(" \t\r\n;|&(){}<>'\"", c) >= 0 || c == '=' && isExpression || strings.HasPrefix(s.rest[end:], "@{")) {
			break
		}
		if c == '`' && end+1 < len(s.rest) {
			end++
		}
	}
	word, s.rest = s.rest[:end], s.rest[end:]
	return word
}

func (s *powerShellScanner) scanCommand(word string) {
	lower := strings.ToLower(word)
	switch {
	case lower == "return" || lower == "throw":
	case strings.Contains(word, "=") && strings.HasPrefix(s.rest, " "): // Bash's NAME=value before a command.
	case strings.Trim(word, "0123456789.") == "" || strings.ContainsAny(word, "=$") || slices.Contains(keywords, lower):
		s.position = inArguments
	case s.visit(word):
		s.position = atCommand
	default:
		s.position = inArguments
	}
}
