package fileaccess

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// removeArithmetic returns word with a placeholder for each expansion that evaluates arithmetic. The evaluator
// parses variable values recursively, so a short command could use a very large stack.
func removeArithmetic(word *syntax.Word) *syntax.Word {
	if !slices.ContainsFunc(word.Parts, hasArithmetic) {
		return word
	}
	parts := slices.Clone(word.Parts)
	for i, wordPart := range parts {
		if quoted, ok := wordPart.(*syntax.DblQuoted); ok {
			parts[i] = &syntax.DblQuoted{Parts: removeArithmetic(&syntax.Word{Parts: quoted.Parts}).Parts}
		} else if hasArithmetic(wordPart) {
			parts[i] = &syntax.Lit{Value: strings.TrimPrefix(unknownValue, "/")}
		}
	}
	return &syntax.Word{Parts: parts}
}

func hasArithmetic(wordPart syntax.WordPart) (found bool) {
	syntax.Walk(wordPart, func(node syntax.Node) bool {
		switch n := node.(type) {
		case *syntax.CmdSubst:
			return false // Its words are expanded one by one.
		case *syntax.ArithmExp:
			found = true
		case *syntax.ParamExp:
			// An indirect name can have an index.
			found = found || n.Excl || !isConstant(n.Index) || n.Slice != nil && (!isConstant(n.Slice.Offset) || !isConstant(n.Slice.Length))
		}
		return !found
	})
	return found
}

func isConstant(expr syntax.ArithmExpr) bool {
	word, ok := expr.(*syntax.Word)
	return expr == nil || ok && len(word.Lit()) == 1 && strings.Contains("0123456789@*", word.Lit())
}
