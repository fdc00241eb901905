package policy

import (
	"cmp"
	"context"
	"regexp"
	"strings"

	"github.com/open-telemetry/opentelemetry-collector-contrib/pkg/ottl"

	"github.com/agentaudit/agentaudit/internal/pipeline/condition"
	"github.com/agentaudit/agentaudit/internal/record"
	"github.com/agentaudit/agentaudit/internal/record/jsonvalue"
	"github.com/agentaudit/agentaudit/internal/schema"
	"github.com/agentaudit/agentaudit/internal/toolcall/fileaccess"
)

type callKey struct{}

type pathArguments struct{ Paths []string }

// newFunctions returns the OTTL functions Reads, Writes and TouchesAudit. They evaluate the whole call, because
// the draft has no event before a file is changed.
func (p *Policy) newFunctions(collectorPaths CollectorPaths, protected []string) ([]condition.Function, error) {
	state, secrets, err := collectorPaths.listProtectedPatterns(p.env, protected)
	touchesAudit := func(files *fileaccess.List) (bool, error) {
		if changes, err := files.Matches(fileaccess.Write, state); changes || files.ControlsAudit || err != nil {
			return true, err
		}
		return files.Matches(fileaccess.Read, secrets)
	}
	return []condition.Function{
		p.newPathFunction("Reads", fileaccess.Read), p.newPathFunction("Writes", fileaccess.Write),
		ottl.NewFactory("TouchesAudit", nil, func(ottl.FunctionContext, ottl.Arguments) (condition.Expr, error) {
			return newFileExpression(touchesAudit), nil
		}),
	}, err
}

func (p *Policy) newPathFunction(name string, mode fileaccess.Mode) condition.Function {
	return ottl.NewFactory(name, &pathArguments{}, func(_ ottl.FunctionContext, arguments ottl.Arguments) (condition.Expr, error) {
		parsed, err := parsePatterns(p.env, arguments.(*pathArguments).Paths)
		return newFileExpression(func(files *fileaccess.List) (bool, error) { return files.Matches(mode, parsed) }), err
	})
}

func parsePatterns(env *fileaccess.Env, patterns []string) (all []fileaccess.PathPattern, err error) {
	for _, pattern := range patterns {
		parsed, err := env.ParsePatterns(pattern)
		if err != nil {
			return nil, err
		}
		all = append(all, parsed...)
	}
	return all, nil
}

type fileTest func(*fileaccess.List) (bool, error)

type fileTestResult struct {
	test    *fileTest
	isMatch bool
	err     error
}

func newFileExpression(test fileTest) condition.Expr {
	return func(ctx context.Context, _ condition.Context) (any, error) {
		c := ctx.Value(callKey{}).(*call)
		if c.files == nil {
			c.files = c.listAccesses()
		}
		// The result is the same for each of the call's events, so it is cached.
		if c.lastResult.test != &test {
			isMatch, err := test(c.files)
			c.lastResult = fileTestResult{&test, isMatch, err}
		}
		return c.lastResult.isMatch, c.lastResult.err
	}
}

func (c *call) listAccesses() *fileaccess.List {
	files := &fileaccess.List{Env: c.env}
	first := c.records[0]
	dir := first.Get(record.Where, "cwd").Str()
	for _, name := range c.Writes {
		files.AddFile(dir, name, fileaccess.Write)
	}
	for _, r := range c.records {
		switch r.EventName() {
		case schema.BeforeCommandExecution, schema.AfterCommandExecution:
			files.AddCommand(cmp.Or(r.Claim("cwd").Str(), dir), r.Claim("command").Str())
		case schema.BeforeFileAccess:
			files.AddFile(dir, r.Claim("file_path").Str(), fileaccess.Read)
		case schema.AfterFileModification:
			files.AddFile(dir, r.Claim("file_path").Str(), fileaccess.Write)
		}
	}
	if input := first.Claim("tool_input"); input.IsSet() && !c.KnownTool {
		inferAccesses(files, dir, inferToolMode(first.Claim("tool_name").Str()), "", input)
	}
	return files
}

var (
	// Unknown tools are classified by their names and argument keys.
	writingTool = regexp.MustCompile(`(?i)write|edit|creat|delet|remov|move|renam|cop[iy]|replac|patch|updat|save|append|insert`)
	listingTool = regexp.MustCompile(`(?i)glob|list|tree|info$|(^|_)(ls|find|stat)$`)
	readingTool = regexp.MustCompile(`(?i)read|view|get|grep|search|fetch|open|show|git_(add|commit|diff|log|status)|(^|_)(rg|cat)$`)
	pathKey     = regexp.MustCompile(`(?i)(path|file|filename|dir|directory|folder|uri|url|source|src|destination|dest|target|include)s?$`)
)

func inferToolMode(name string) fileaccess.Mode {
	name = name[:min(len(name), 256)]
	switch {
	case writingTool.MatchString(name):
	case listingTool.MatchString(name):
		return 0
	case readingTool.MatchString(name):
		return fileaccess.Read
	}
	return fileaccess.Read | fileaccess.Write
}

func inferAccesses(files *fileaccess.List, dir string, mode fileaccess.Mode, key string, v jsonvalue.Value) {
	for item := range v.Items() {
		inferAccesses(files, dir, mode, key, item)
	}
	for name, member := range v.Members() {
		inferAccesses(files, dir, mode, name, member)
	}
	switch text := v.Str(); {
	case text == "" || text == "/" || len(key) > 64:
	case key == "command" || key == "cmd" || key == "chars":
		files.AddCommand(dir, text)
	case !pathKey.MatchString(key) || strings.Contains(text, "://") && !strings.HasPrefix(text, "file://"):
	case mode == fileaccess.Read || text != "." && text != dir:
		files.AddSearchRoot(dir, text, mode)
	}
}
