package fileaccess

import (
	"cmp"
	"io"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

func (s *interpreter) newExpandConfig() *expand.Config {
	return &expand.Config{
		Env:       s,
		ProcSubst: func(*syntax.ProcSubst) (string, error) { return unknownValue, nil },
		CmdSubst: func(w io.Writer, n *syntax.CmdSubst) error {
			_, err := io.WriteString(w, s.getSubstitutionOutput(n))
			return err
		},
	}
}

// getSubstitutionOutput returns the output of n if it only prints a path, or else unknownValue.
func (s *interpreter) getSubstitutionOutput(n *syntax.CmdSubst) string {
	if len(n.Stmts) != 1 {
		return unknownValue
	}
	call, ok := n.Stmts[0].Cmd.(*syntax.CallExpr)
	if !ok || len(call.Args) == 0 {
		return unknownValue
	}
	switch call.Args[0].Lit() {
	case "pwd":
		return cmp.Or(s.dir, unknownValue)
	case "echo", "realpath", "readlink", "ls", "pgrep", "pidof":
		return cmp.Or(strings.Join(getOperands(s.expandFields(call.Args[1:])), " "), unknownValue)
	}
	return unknownValue
}

func (s *interpreter) expandFields(words []*syntax.Word) []string {
	fields := make([]string, 0, len(words))
	for _, word := range words {
		// Most words need no expansion, which is costly to set up.
		if literal := word.Lit(); literal != "" && !strings.ContainsAny(literal, `~{\`) {
			fields = append(fields, literal)
			continue
		}
		if countBraces(word) > maxBraces || !s.fitsBudget(word) {
			s.incomplete = true
			fields = append(fields, unknownValue)
			continue
		}
		for field, err := range expand.FieldsSeq(s.newExpandConfig(), removeArithmetic(word)) {
			if err != nil || !s.consumeBudget(len(field)+fieldCost) {
				s.incomplete = true
				break
			}
			fields = append(fields, field)
		}
	}
	return fields
}

func countBraces(word *syntax.Word) (count int) {
	for _, wordPart := range word.Parts {
		if literal, ok := wordPart.(*syntax.Lit); ok {
			count += strings.Count(literal.Value, "{")
		}
	}
	return count
}

// fitsBudget rejects expansions whose results can be much longer than word.
func (s *interpreter) fitsBudget(word *syntax.Word) bool {
	ok := true
	syntax.Walk(word, func(node syntax.Node) bool {
		if n, isParam := node.(*syntax.ParamExp); isParam && n.Repl != nil && n.Repl.With != nil {
			replacement := n.Repl.With.Lit()
			ok = ok && replacement != "" && len(replacement) <= 64 && s.consumeBudget(len(replacement)*maxVariableBytes)
		}
		ok = ok && s.consumeBudget(0)
		return ok
	})
	s.incomplete = s.incomplete || !ok
	return ok
}

func (s *interpreter) expandLiteral(word *syntax.Word) string {
	if !s.fitsBudget(word) {
		return unknownValue
	}
	text, err := expand.Literal(s.newExpandConfig(), removeArithmetic(word))
	s.incomplete = s.incomplete || err != nil
	return text
}

func (s *interpreter) assign(name, text string) {
	if s.variables == nil {
		s.variables = map[string]string{}
	}
	// A pattern substitution multiplies lengths, so values are limited to maxVariableBytes.
	if len(text) > maxVariableBytes {
		text, s.incomplete = unknownValue, true
	}
	s.variables[name] = text
}

// Get implements expand.Environ.
func (s *interpreter) Get(name string) expand.Variable {
	text, assigned := s.variables[name]
	switch {
	case name == "IFS" || !s.consumeBudget(len(text)):
		return expand.Variable{}
	case assigned:
	case name == "PWD":
		text = cmp.Or(s.dir, unknownValue)
	case strings.HasPrefix(name, "HOME "):
		// The expand package looks up ~user as "HOME user".
		text = s.list.Env.Home
	default:
		text = cmp.Or(s.list.Env.getVariable(name), unknownValue)
	}
	return expand.Variable{Set: true, Kind: expand.String, Str: text}
}

// Each implements expand.Environ.
func (*interpreter) Each(func(string, expand.Variable) bool) {}
