package fileaccess

import (
	"errors"
	"maps"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/agentaudit/agentaudit/internal/toolcall/shell"
)

// The limits for analyzing one call's commands. Beyond them, the text is split into words and scanned for
// paths.
const (
	maxScriptBytes   = 128 << 10
	maxVariableBytes = 512
	maxNesting       = 8
	maxWork          = 4 << 20
	stepCost         = 32
	fieldCost        = 1024
	// maxBraces bounds the recursion of brace expansion in one word.
	maxBraces = 64
)

// unknownValue is the placeholder for a value that cannot be determined, so that "$DIR/" is not "/".
const unknownValue = "/\x01"

// An interpreter analyzes every branch of a script without executing it.
type interpreter struct {
	list             *List
	dir, previousDir string
	variables        map[string]string
	// pipeOutput is the previous command's output, if known.
	pipeOutput []string
	nesting    int
	// incomplete is true if part of the script could not be analyzed.
	incomplete bool
	// overLimit is true if the cause is a size, nesting or work limit.
	overLimit bool
}

// AddCommand adds the file accesses of the shell command text, with dir as its working directory.
func (l *List) AddCommand(dir, text string) {
	s := interpreter{list: l, dir: dir}
	defer shell.Reserve(text)()
	defer func() {
		// The expand package panics on a few malformed words.
		if recover() != nil || s.incomplete {
			l.scanPaths(dir, text)
			l.scanPaths(s.dir, text)
		}
		if s.overLimit || l.work > maxWork {
			l.analyzeWords(dir, text)
		}
	}()
	s.runScript(text)
}

func (s *interpreter) runScript(text string) {
	s.nesting++
	defer func() { s.nesting-- }()
	if s.nesting > maxNesting || len(text) > maxScriptBytes {
		s.incomplete, s.overLimit, text = true, true, text[:min(len(text), maxScriptBytes)]
	}
	if s.nesting > maxNesting || !s.consumeBudget(len(text)) {
		return
	}
	err := shell.Walk(text, s.visit)
	if errors.Is(err, shell.ErrTooDeep) {
		s.list.err = ErrTooComplex
	}
	s.incomplete = s.incomplete || err != nil
}

func (s *interpreter) consumeBudget(work int) bool {
	s.list.work += work + stepCost
	s.incomplete = s.incomplete || s.list.work > maxWork
	return s.list.work <= maxWork
}

func (s *interpreter) visit(node syntax.Node) bool {
	if !s.consumeBudget(0) {
		return false
	}
	switch n := node.(type) {
	case *syntax.Stmt:
		s.runStatement(n)
	case *syntax.CallExpr:
		if len(n.Args) > 0 && len(n.Assigns) > 0 {
			// Prefix assignments do not persist, but their values may contain command substitutions.
			for _, a := range n.Assigns {
				if a.Value != nil {
					syntax.Walk(a.Value, s.visit)
				}
			}
			for _, word := range n.Args {
				syntax.Walk(word, s.visit)
			}
			return false
		}
	case *syntax.Assign:
		if n.Name != nil && n.Value != nil {
			s.assign(n.Name.Value, s.expandLiteral(n.Value))
		}
	case *syntax.Subshell:
		s.walkInSubshell(n.Stmts)
		return false
	case *syntax.CmdSubst:
		s.walkInSubshell(n.Stmts)
		return false
	case *syntax.ForClause:
		if loop, ok := n.Loop.(*syntax.WordIter); ok {
			for _, item := range s.expandFields(loop.Items) {
				s.assign(loop.Name.Value, item)
				s.walk(n.Do)
			}
		}
	}
	return true
}

func (s *interpreter) walk(statements []*syntax.Stmt) {
	for _, statement := range statements {
		syntax.Walk(statement, s.visit)
	}
}

// walkInSubshell analyzes statements, then restores the working directory and the variables.
func (s *interpreter) walkInSubshell(statements []*syntax.Stmt) {
	dir, variables := s.dir, s.variables
	if s.consumeBudget(len(variables) * stepCost) {
		s.variables = maps.Clone(variables)
		s.walk(statements)
	}
	s.dir, s.variables = dir, variables
}

func (s *interpreter) runStatement(n *syntax.Stmt) {
	input := s.pipeOutput
	for _, r := range n.Redirs {
		switch {
		case r.Hdoc != nil && !s.fitsBudget(r.Hdoc):
		case r.Hdoc != nil:
			text, _ := expand.Document(s.newExpandConfig(), removeArithmetic(r.Hdoc)) // Expansion errors are ignored.
			input = []string{text}
			s.consumeBudget(len(text))
		case r.Op == syntax.WordHdoc:
			input = []string{s.expandLiteral(r.Word)}
		case r.Op == syntax.RdrIn:
			s.addPaths(Read, scopePath, s.expandFields([]*syntax.Word{r.Word})...)
		case r.Op == syntax.RdrInOut:
			s.addPaths(Read|Write, scopePath, s.expandLiteral(r.Word))
		case r.Op == syntax.Hdoc || r.Op == syntax.DashHdoc || r.Op == syntax.DplIn:
		case r.Op != syntax.DplOut || strings.Trim(s.expandLiteral(r.Word), "0123456789-") != "":
			s.addPaths(Write, scopePath, s.expandFields([]*syntax.Word{r.Word})...)
		}
	}
	if call, ok := n.Cmd.(*syntax.CallExpr); ok {
		s.pipeOutput = nil
		words := s.expandFields(call.Args)
		if outer := s.variables; len(words) > 0 && len(call.Assigns) > 0 && s.consumeBudget(len(outer)*stepCost) {
			s.variables = maps.Clone(outer)
			defer func() { s.variables = outer }()
			for _, a := range call.Assigns {
				if a.Name != nil && a.Value != nil {
					s.assign(a.Name.Value, s.expandLiteral(a.Value))
				}
			}
		}
		s.run(words, input)
	}
}

func (s *interpreter) addPaths(mode Mode, r scope, names ...string) {
	s.addPathsIn(s.dir, mode, r, names...)
}

func (s *interpreter) addPathsIn(dir string, mode Mode, r scope, names ...string) {
	for _, name := range names {
		if s.consumeBudget(len(name) + len(dir)) {
			s.list.addAccess(dir, name, mode, r)
		}
	}
}
