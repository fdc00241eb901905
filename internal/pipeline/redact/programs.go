package redact

import (
	_ "embed" // for the known programs
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/agentaudit/agentaudit/internal/record"
	"github.com/agentaudit/agentaudit/internal/schema"
	"github.com/agentaudit/agentaudit/internal/toolcall/shell"
)

const (
	// maxParsedBytes bounds the shell parser's time. Programs further on are not listed.
	maxParsedBytes = 32 << 10
	maxPrograms    = 32
)

//go:embed known_programs.txt
var knownProgramsFile string

// newProgramSet returns the built-in and the operator's programs, keyed by schema.ProgramName.
func newProgramSet(operatorPrograms []string) map[string]bool {
	set := map[string]bool{}
	for line := range strings.Lines(knownProgramsFile) {
		line, _, _ = strings.Cut(line, "#")
		for name := range strings.FieldsSeq(line) {
			set[name] = true
		}
	}
	for _, name := range operatorPrograms {
		set[schema.ProgramName(name)] = true
	}
	return set
}

var (
	// wrappers run the program that their first argument names.
	wrappers         = []string{"command", "doas", "env", "exec", "nice", "nohup", "sudo", "xargs"}
	scriptExtensions = strings.Fields(".bash .bat .cjs .cmd .fish .js .lua .mjs .php .pl .ps1 .py .rb .sh .ts .zsh")
)

// A dialect is the language of a shell command.
type dialect uint8

const (
	unknownDialect dialect = iota
	bash
	powerShell
)

// detectDialect uses the tool's name and the agent's working directory, since no
// agent reports its shell.
func detectDialect(r record.Record) dialect {
	tool, cwd := r.Get("gen_ai.tool.name").Str(), r.Get(record.Where, "cwd").Or(r.Claim("cwd")).Str()
	// A file URI's path, such as /c:/src, is on Windows too.
	isPOSIX := strings.HasPrefix(cwd, "/") && !strings.HasPrefix(cwd, "//") && strings.IndexByte(cwd, ':') != 2
	switch {
	case strings.HasSuffix(strings.ToLower(tool), "powershell"):
		return powerShell
	// On Windows, Claude Code's Bash is Git Bash. Codex and Copilot give that name to PowerShell.
	case isPOSIX, tool == "bash", tool == "Bash" && (cwd == "" || r.Get(record.Source).Str() == "claude-code"):
		return bash
	}
	return unknownDialect
}

// listPrograms returns the programs that a shell command runs. A quoting mistake
// puts a password in command position, so a name is a digest unless it is a known
// program or a script.
func (rd *Redactor) listPrograms(command string, d dialect) (names []string) {
	add := func(word string) (isWrapper bool) {
		name := baseName(word)
		if name == "" || name == "[" || name == ":" || len(names) == maxPrograms {
			return false
		}
		// In an unknown dialect, what looks like a script may be data.
		if !rd.isKnownProgram(name) && (d == unknownDialect || !rd.isScriptPath(word)) {
			name = rd.key.Sum(schema.ProgramName(name))
		}
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
		return slices.Contains(wrappers, name)
	}
	command = command[:min(len(command), maxParsedBytes)]
	if d == bash {
		walkBashCommands(command, add)
	} else {
		shell.WalkPowerShell(command, add)
	}
	return names
}

func baseName(word string) string { return word[strings.LastIndexAny(word, `/\`)+1:] }

func (rd *Redactor) isKnownProgram(name string) bool {
	name = schema.ProgramName(name)
	return rd.programs[name] || rd.programs[strings.TrimSuffix(name, ".cmd")]
}

// isScriptPath requires a directory and a script's extension. A slash alone is no
// evidence: base64 has slashes, but no dots.
func (rd *Redactor) isScriptPath(word string) bool {
	name := baseName(word)
	return name != word && !strings.Contains(word, "://") && rd.isPlain(name, "_-.") &&
		slices.Contains(scriptExtensions, strings.ToLower(path.Ext(name)))
}

// walkBashCommands is shell.WalkPowerShell for Bash. It never visits an
// argument, so it does not guess at what follows a wrapper's options.
func walkBashCommands(command string, visit func(word string) (isWrapper bool)) {
	defer shell.Reserve(command)()
	_ = shell.Walk(command, func(node syntax.Node) bool { // Programs after an error are not listed.
		if call, ok := node.(*syntax.CallExpr); ok {
			for i, arg := range call.Args {
				word := unquoteWord(arg)
				isAssignment := i > 0 && strings.Contains(word, "=")
				if strings.HasPrefix(word, "-") || !isAssignment && !visit(word) {
					break
				}
			}
		}
		return true
	})
}

// unquoteWord returns a word without its quotes, or "" if it depends on an expansion.
func unquoteWord(word *syntax.Word) string {
	if len(word.Parts) != 1 {
		return ""
	}
	switch part := word.Parts[0].(type) {
	case *syntax.Lit:
		return part.Value
	case *syntax.SglQuoted:
		return part.Value
	case *syntax.DblQuoted:
		return unquoteWord(&syntax.Word{Parts: part.Parts})
	}
	return ""
}

// digestExecutable returns the digest that listPrograms gives the program of a host's
// execution record, or "" for a known program. Readers match the two without the key.
func (rd *Redactor) digestExecutable(r record.Record) string {
	executable := r.Claim("executable_path").Str()
	if executable == "" || rd.isKnownProgram(executable) {
		return ""
	}
	// "sudo PASSWORD" tries to execute that word in each directory of PATH.
	if isMissingFile(r) && !rd.isScriptPath(executable) {
		rd.digestClaim(r, "executable_path")
		rd.digestAttribute(r, "process.executable.path")
	}
	return rd.key.Sum(schema.ProgramName(executable))
}
