package condition

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/agentaudit/agentaudit/internal/record"
	"github.com/agentaudit/agentaudit/internal/record/digest"
)

// A Search is a condition on stored records. A test of a digest says nothing about
// the value behind it, so a Search has three results: true, false and undecided.
// It is safe for concurrent use.
type Search struct {
	root *expression
	// unlisted are the paths of attributes that the table of attributes does not have.
	unlisted []*path
}

// A Verdict is the result of a Search on one record.
type Verdict struct {
	Holds bool
	// DigestPath is set if the result is undecided, and names the digest that it depends on.
	DigestPath string
}

// An expression is "or", "and" or "not" with operands, or else one OTTL test.
type expression struct {
	operator string
	operands []*expression

	test  Condition
	paths []*path
	// comparesDigests is set if the test has a digest as a literal, and so means the stored text.
	comparesDigests bool
}

// A token is a part of a valid OTTL condition. start is its offset in the text.
type token struct {
	text  string
	start int
}

var tokenPattern = regexp.MustCompile(`"(?:\\.|[^\\"])*"|[\w.]+|[=!<>]=|\S`)

// ParseSearch parses a condition, and rejects a path that no record can have.
func ParseSearch(text string) (*Search, error) {
	if _, err := Parse(text); err != nil {
		return nil, err
	}
	var tokens []token
	for _, span := range tokenPattern.FindAllStringIndex(text, -1) {
		tokens = append(tokens, token{text[span[0]:span[1]], span[0]})
	}
	s := new(Search)
	var err error
	s.root, err = s.parseExpression(text, tokens)
	return s, err
}

// findTopLevel returns the index of the first token with this text that is outside all brackets, or -1.
func findTopLevel(tokens []token, text string) int {
	depth := 0
	return slices.IndexFunc(tokens, func(t token) bool {
		switch t.text {
		case "(", "[", "{":
			depth++
		case ")", "]", "}":
			depth--
		}
		return depth == 0 && t.text == text
	})
}

func (s *Search) parseExpression(text string, tokens []token) (*expression, error) {
	combine := func(operator string, parts ...[]token) (*expression, error) {
		e := &expression{operator: operator}
		for _, part := range parts {
			operand, err := s.parseExpression(text, part)
			if err != nil {
				return nil, err
			}
			e.operands = append(e.operands, operand)
		}
		return e, nil
	}
	for _, operator := range []string{"or", "and"} {
		if i := findTopLevel(tokens, operator); i >= 0 {
			return combine(operator, tokens[:i], tokens[i+1:])
		}
	}
	last := len(tokens) - 1
	switch {
	case tokens[0].text == "not":
		return combine("not", tokens[1:])
	case tokens[0].text == "(" && findTopLevel(tokens, ")") == last:
		return s.parseExpression(text, tokens[1:last])
	}
	source := text[tokens[0].start : tokens[last].start+len(tokens[last].text)]
	test, err := Parse(source)
	if err != nil {
		return nil, err
	}
	e := &expression{test: test, paths: findPaths(text, tokens), comparesDigests: strings.Contains(source, digest.Prefix)}
	for _, p := range e.paths {
		listed, err := p.checkNames()
		if err != nil {
			return nil, err
		} else if !listed {
			s.unlisted = append(s.unlisted, p)
		}
	}
	return e, nil
}

// Evaluate applies the condition to a stored record.
func (s *Search) Evaluate(ctx context.Context, r record.Record) (Verdict, error) {
	for _, p := range s.unlisted {
		if r.Get(p.keys[0]).Present() {
			p.seen.Store(true)
		}
	}
	subject := NewSubject(r)
	defer subject.Close()
	return s.root.evaluate(ctx, subject)
}

// UnseenAttributes returns the attributes in the condition that are neither listed
// nor in any evaluated record. An operator can add attributes, so only the records
// can show that a name is misspelt.
func (s *Search) UnseenAttributes() (names []string) {
	for _, p := range s.unlisted {
		if !p.seen.Load() {
			names = append(names, p.keys[0])
		}
	}
	return names
}

func (e *expression) evaluate(ctx context.Context, s Subject) (result Verdict, err error) {
	switch e.operator {
	case "":
		return e.evaluateTest(ctx, s)
	case "not":
		result, err = e.operands[0].evaluate(ctx, s)
		result.Holds = !result.Holds && result.DigestPath == ""
		return result, err
	}
	decisive := Verdict{Holds: e.operator == "or"}
	result.Holds = !decisive.Holds
	for _, operand := range e.operands {
		verdict, err := operand.evaluate(ctx, s)
		if err != nil || verdict == decisive {
			return verdict, err
		} else if verdict.DigestPath != "" {
			result = verdict
		}
	}
	return result, nil
}

func (e *expression) evaluateTest(ctx context.Context, s Subject) (Verdict, error) {
	matches, err := e.test.Evaluate(ctx, s)
	for _, p := range e.paths {
		// A match in the plaintext part of a value stands.
		if v := p.visibilityIn(s.record); !e.comparesDigests && (v == hidden || v == partlyHidden && !matches) {
			return Verdict{DigestPath: p.text}, nil
		}
	}
	return Verdict{Holds: matches}, err
}
