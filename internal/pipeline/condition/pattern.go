package condition

import (
	"context"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/open-telemetry/opentelemetry-collector-contrib/pkg/ottl"
)

// A Pattern is a regular expression that first looks for the words that any match
// must contain. Most rules match few calls, and a search for a word costs a small
// part of what the regexp package spends on an expression that starts with \b.
type Pattern struct {
	*regexp.Regexp
	required requiredWords
}

// requiredWords has lists of words. A match contains one word of each.
type requiredWords [][]word

type word struct {
	text string
	// folded words are in lower case, and match in any.
	folded bool
}

// CompilePattern reads a regular expression.
func CompilePattern(expr string) (*Pattern, error) {
	re, err := regexp.Compile(expr)
	if err != nil {
		return nil, err
	}
	tree, err := syntax.Parse(expr, syntax.Perl)
	if err != nil {
		return nil, err
	}
	return &Pattern{re, findRequiredWords(tree)}, nil
}

// MatchString reports whether text contains a match.
func (p *Pattern) MatchString(text string) bool {
	return p.required.allIn(text) && p.Regexp.MatchString(text)
}

func (n requiredWords) allIn(text string) bool {
	var lower string
	for _, words := range n {
		if !slices.ContainsFunc(words, func(w word) bool {
			if !w.folded {
				return strings.Contains(text, w.text)
			}
			if lower == "" {
				// The long s is the one letter that matches an ASCII letter and is not lowered to it.
				lower = strings.ReplaceAll(strings.ToLower(text), "ſ", "s")
			}
			return strings.Contains(lower, w.text)
		}) {
			return false
		}
	}
	return true
}

func findRequiredWords(re *syntax.Regexp) (all [][]word) {
	switch re.Op {
	case syntax.OpLiteral:
		text := string(re.Rune)
		switch {
		case re.Flags&syntax.FoldCase == 0 && !strings.ContainsRune(text, utf8.RuneError):
			return [][]word{{{text, false}}}
		case len(text) == len(re.Rune):
			return [][]word{{{strings.ToLower(text), true}}}
		}
	case syntax.OpCapture, syntax.OpPlus, syntax.OpConcat, syntax.OpRepeat:
		for _, sub := range re.Sub {
			if re.Op != syntax.OpRepeat || re.Min > 0 {
				all = append(all, findRequiredWords(sub)...)
			}
		}
	case syntax.OpAlternate:
		var alternatives []word
		for _, sub := range re.Sub {
			lists := findRequiredWords(sub)
			if lists == nil {
				return nil
			}
			alternatives = append(alternatives, slices.MaxFunc(lists, func(a, b []word) int { return len(a[0].text) - len(b[0].text) })...)
		}
		return [][]word{alternatives}
	}
	return all
}

type matchArguments struct {
	Target  ottl.StringLikeGetter[Context]
	Pattern ottl.StringGetter[Context]
}

// isMatch is OTTL's IsMatch on a Pattern.
var isMatch = ottl.NewFactory("IsMatch", &matchArguments{}, func(_ ottl.FunctionContext, arguments ottl.Arguments) (Expr, error) {
	args := arguments.(*matchArguments)
	var constant *Pattern
	if expr, ok := ottl.GetLiteralValue(args.Pattern); ok {
		var err error
		if constant, err = CompilePattern(expr); err != nil {
			return nil, err
		}
	}
	return func(ctx context.Context, c Context) (any, error) {
		p := constant
		if p == nil {
			expr, err := args.Pattern.Get(ctx, c)
			if err == nil {
				p, err = CompilePattern(expr)
			}
			if err != nil {
				return nil, err
			}
		}
		text, ok, err := args.Target.Get(ctx, c)
		return ok && p.MatchString(text), err
	}, nil
})
