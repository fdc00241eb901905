// Package shell parses the shell commands that agents run, in bounded time
// and memory.
package shell

import (
	"errors"
	"runtime"
	"strings"
	"sync"

	"mvdan.cc/sh/v3/syntax"
)

// ErrTooDeep indicates that a script's nesting or chaining exceeds maxTreeDepth or maxStackFrames.
var ErrTooDeep = errors.New("the command is nested too deeply")

const (
	// maxTreeDepth limits the recursion depth of syntax tree visitors.
	maxTreeDepth = 1000
	// maxStackFrames bounds the parser's recursion. It is checked every chunkSize bytes.
	maxStackFrames = 2000
	chunkSize      = 256
	// largeScriptSize is the script size at which a syntax tree can use a megabyte.
	largeScriptSize = 4 << 10
)

var largeScriptSemaphore = make(chan struct{}, 2)

// Reserve bounds the number of large scripts in memory. Call it once around all
// work on a command, since Walk is reentrant, and then call release.
func Reserve(text string) (release func()) {
	if len(text) < largeScriptSize {
		return func() {}
	}
	largeScriptSemaphore <- struct{}{}
	return func() { <-largeScriptSemaphore }
}

// A parser caches its latest script, because redaction parses the same script immediately after the policy.
type parser struct {
	*syntax.Parser
	text string
	file *syntax.File
	err  error
}

var parserPool = sync.Pool{New: func() any { return &parser{Parser: syntax.NewParser()} }}

// Walk visits a Bash script's nodes, which must not be changed. It returns a syntax
// error or ErrTooDeep after the statements before it, since a shell would run those.
func Walk(text string, visit func(syntax.Node) bool) error {
	p := parserPool.Get().(*parser)
	if p.file == nil || p.text != text {
		p.parse(text)
	}
	file, err := p.file, p.err
	if len(text) < largeScriptSize {
		parserPool.Put(p)
	}
	syntax.Walk(file, visit)
	return err
}

func (p *parser) parse(text string) {
	p.text = text
	// A script of one chunk cannot exceed either limit by much.
	if len(text) <= chunkSize {
		p.file, p.err = p.Parse(strings.NewReader(text), "")
		return
	}
	p.file, p.err = p.Parse(&depthLimitReader{strings.NewReader(text)}, "")
	// The parser's own limit, which is far higher, has no error value.
	if syntaxError, ok := errors.AsType[syntax.ParseError](p.err); ok && strings.HasPrefix(syntaxError.Text, "nesting is deeper") {
		p.err = ErrTooDeep
	}
	// The parser loops over "a && b && c", but the tree has a level for each operator.
	for i, statement := range p.file.Stmts {
		if isTooDeep(statement) {
			p.file.Stmts, p.err = p.file.Stmts[:i], ErrTooDeep
			break
		}
	}
}

// A depthLimitReader stops a parser whose call stack is too deep. The parser has no
// option for that, and the stack covers every recursive construct of the grammar.
type depthLimitReader struct{ text *strings.Reader }

func (r *depthLimitReader) Read(buf []byte) (int, error) {
	var frame [1]uintptr
	if runtime.Callers(maxStackFrames, frame[:]) > 0 {
		return 0, ErrTooDeep
	}
	return r.text.Read(buf[:min(len(buf), chunkSize)])
}

func isTooDeep(root syntax.Node) (tooDeep bool) {
	depth := 0
	syntax.Walk(root, func(node syntax.Node) bool {
		if node == nil {
			depth--
			return true
		}
		if tooDeep = tooDeep || depth == maxTreeDepth; !tooDeep {
			depth++
		}
		return !tooDeep
	})
	return tooDeep
}
