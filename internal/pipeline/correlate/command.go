package correlate

import (
	"strings"

	"github.com/agentaudit/agentaudit/internal/record"
	"github.com/agentaudit/agentaudit/internal/schema"
)

const (
	// maxCommand bounds the cached prefix of a call's command, and maxArgs the searched prefix of a process's
	// arguments.
	maxCommand = 512
	maxArgs    = 16 << 10
)

// unquote removes the quoting that agents add when they pass a command to a shell.
var unquote = strings.NewReplacer(`'`, "", `"`, "", `\`, "", "< /dev/null", " ", `\< /dev/null`, " ")

// normalizeCommand returns the first limit bytes of text without quoting, and with single spaces.
func normalizeCommand(text string, limit int) string {
	text = unquote.Replace(text[:min(len(text), limit)])
	return strings.Clone(strings.Join(strings.Fields(text), " "))
}

// normalizeCallCommand normalizes a call's command. It truncates a long one at a word, and marks that with a
// trailing space.
func normalizeCallCommand(text string) string {
	command := normalizeCommand(text, maxCommand)
	if end := strings.LastIndexByte(command, ' '); len(text) > maxCommand && end > 0 {
		return command[:end+1]
	}
	return command
}

// containsCommand reports whether line contains command as whole words, and not as the prefix of a longer command:
// agents run "git status --short" for their own use.
func containsCommand(line, command string) bool {
	const separators = " ;&|(){}"
	command, isTruncated := strings.CutSuffix(command, " ")
	for from := 0; command != ""; from++ {
		position := strings.Index(line[from:], command)
		if position < 0 {
			break
		}
		from += position
		rest := line[from+len(command):]
		if !isTruncated && (from == 0 && rest != "" || strings.HasPrefix(rest, " -")) {
			continue
		}
		if (from == 0 || strings.IndexByte(separators, line[from-1]) >= 0) && (rest == "" || strings.IndexByte(separators, rest[0]) >= 0) {
			return true
		}
	}
	return false
}

// findHookPath returns the hook program's path in args, or "".
func findHookPath(args []string) string {
	for _, arg := range args {
		if !strings.Contains(arg, hookProgram) {
			continue
		}
		for word := range strings.FieldsSeq(normalizeCommand(arg, maxCommand)) {
			if strings.HasSuffix(word, hookProgram) {
				return word
			}
		}
	}
	return ""
}

// readArgs returns an execution's arguments, program first, or nil if the source has none.
func readArgs(r record.Record) (args []string) {
	for arg := range r.Get(schema.ProcessArgs).Items() {
		args = append(args, arg.Str())
	}
	if line := r.Get("process.command_line").Str(); args == nil && line != "" {
		return strings.Fields(normalizeCommand(line, maxArgs))
	}
	return args
}
