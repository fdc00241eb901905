// Package condition evaluates OTTL conditions on records, wherever
// users write one.
package condition

import (
	"context"
	"errors"
	"regexp"
	"strconv"
	"sync"

	"github.com/open-telemetry/opentelemetry-collector-contrib/pkg/ottl"
	"github.com/open-telemetry/opentelemetry-collector-contrib/pkg/ottl/contexts/ottllog"
	"github.com/open-telemetry/opentelemetry-collector-contrib/pkg/ottl/ottlfuncs"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/pdata/plog"
	"go.uber.org/zap"

	"github.com/agentaudit/agentaudit/internal/record"
)

// A Condition is a parsed condition. The zero value always matches.
type Condition struct {
	parsed *ottl.Condition[*ottllog.TransformContext]
	// Most conditions only match one claim against a pattern. Those need no evaluating
	// where the claim lacks the pattern's words.
	claim    string
	required requiredWords
}

var singleMatchPattern = regexp.MustCompile(`^IsMatch\((?:log\.)?body\["(\w+)"\], *("(?:[^"\\]|\\.)*")\)\s*$`)

func newCondition(parsed *ottl.Condition[Context], text string) Condition {
	c := Condition{parsed: parsed}
	if m := singleMatchPattern.FindStringSubmatch(text); m != nil {
		if expr, err := strconv.Unquote(m[2]); err == nil {
			if p, err := CompilePattern(expr); err == nil {
				c.claim, c.required = m[1], p.required
			}
		}
	}
	return c
}

// The types of a custom OTTL function.
type (
	// Context is the record that a condition looks at.
	Context = *ottllog.TransformContext
	// Function is a converter that conditions can call.
	Function = ottl.Factory[Context]
	// Expr is a function's implementation.
	Expr = ottl.ExprFunc[Context]
)

// A Parser reads conditions in the log context, with paths written as log.body or just body.
type Parser struct{ full, short ottl.Parser[Context] }

// NewParser returns a parser with OTTL's standard converters and the given ones.
func NewParser(more ...Function) (*Parser, error) {
	// OTTL would log the records that it looks at, which are not yet redacted.
	silent := component.TelemetrySettings{Logger: zap.NewNop()}
	functions := ottlfuncs.StandardConverters[Context]()
	functions[isMatch.Name()] = isMatch
	for _, f := range more {
		functions[f.Name()] = f
	}
	full, err := ottllog.NewParser(functions, silent, ottllog.EnablePathContextNames())
	if err != nil {
		return nil, err
	}
	short, err := ottllog.NewParser(functions, silent)
	return &Parser{full, short}, err
}

var standardParser = sync.OnceValues(func() (*Parser, error) { return NewParser() })

// Parse reads a condition that uses only the standard converters.
func Parse(text string) (Condition, error) {
	if text == "" {
		return Condition{}, nil
	}
	p, err := standardParser()
	if err != nil {
		return Condition{}, err
	}
	return p.Parse(text)
}

// Parse reads a condition. An empty text always matches.
func (p *Parser) Parse(text string) (Condition, error) {
	if text == "" {
		return Condition{}, nil
	}
	parsed, err := p.full.ParseCondition(text)
	if err != nil {
		if short, shortErr := p.short.ParseCondition(text); shortErr == nil {
			return newCondition(short, text), nil
		}
	}
	return newCondition(parsed, text), err
}

// A Subject is a record prepared for any number of conditions.
type Subject struct {
	tc     *ottllog.TransformContext
	record record.Record
}

// A record has no resource or scope of its own.
var noResource, noScope = plog.NewResourceLogs(), plog.NewScopeLogs()

// NewSubject returns r as a subject, which must be closed.
func NewSubject(r record.Record) Subject {
	return Subject{ottllog.NewTransformContext(noResource, noScope, r.LogRecord), r}
}

// Close releases the subject.
func (s Subject) Close() { s.tc.Close() }

// Evaluate evaluates the condition. An error may quote the record, so it must be
// neither logged nor stored.
func (c Condition) Evaluate(ctx context.Context, s Subject) (matches bool, err error) {
	if c.parsed == nil {
		return true, nil
	}
	if c.claim != "" {
		if v := s.record.Claim(c.claim); v.IsString() && !c.required.allIn(v.Str()) {
			return false, nil
		}
	}
	defer func() {
		if recover() != nil {
			matches, err = false, errors.New("a function in the condition failed")
		}
	}()
	return c.parsed.Eval(ctx, s.tc)
}
