package agent

import (
	"cmp"
	"encoding/hex"
	"regexp"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/agentaudit/agentaudit/internal/hook/catalog"
	"github.com/agentaudit/agentaudit/internal/record/jsonvalue"
	"github.com/agentaudit/agentaudit/internal/schema"
)

// addCommandEvent records the command event of a tool that runs one, or that sends text to a running shell.
func (d *decoder) addCommandEvent(u *toolCall, t catalog.Tool) {
	command := getArgument(u.input, t.Argument)
	directory := cmp.Or(d.resolvePath(u.input.First("workdir", "dir_path", "directory", "working_directory", "cwd", "workspaceFolder").Str()), d.cwd)
	switch t.Kind {
	case catalog.RunTask:
		command = newStringValue(formatTask(command))
	case catalog.SendInput:
		// The payload does not have a running shell's working directory.
		command, directory = newStringValue(decodeShellInput(u.input, t.Argument)), ""
		if command.Str() == "" {
			return
		}
	}
	if u.event != schema.BeforeToolUse {
		r := d.addDerivedRecord(schema.AfterCommandExecution)
		r.What().Set("command", command)
		r.What().Set("output", u.output.Or(u.failureReason))
		r.AttributeMap().SetInt("process.exit.code", u.exitCode)
		return
	}
	what := d.addDerivedRecord(schema.BeforeCommandExecution).What()
	what.Set("command", command)
	what.SetStr("cwd", directory)
}

// formatTask returns the command line of a VS Code task, which quotes only arguments with spaces.
func formatTask(task jsonvalue.Value) string {
	task = task.Unwrap()
	words := []string{task.Get("command").Str()}
	for item := range task.Get("args").Items() {
		word := item.Text()
		if quoted, err := syntax.Quote(word, syntax.LangBash); err == nil && strings.Contains(word, " ") {
			word = quoted
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

var (
	// Copilot CLI encodes the Enter key as {enter}.
	lineEndings = strings.NewReplacer("{enter}", "\n", "\r\n", "\n", "\r", "\n")
	// controlKey matches the names of OpenClaw's keys that insert no text.
	controlKey = regexp.MustCompile(`(?i)^([cms]-.+|\^.|f\d+|up|down|left|right|home|end|b?tab|esc(ape)?|b(ack)?space|delete|insert|page(up|down))$`)
)

// decodeShellInput returns the text that a tool sends to a running process, without the
// final line end, so that a rule sees it as it would see the same command.
func decodeShellInput(input jsonvalue.Value, key string) string {
	var sent strings.Builder
	sent.WriteString(getArgument(input, key).Text())
	// OpenClaw's actions paste and send-keys have arguments of their own.
	sent.WriteString(input.Get("text").Str() + input.Get("literal").Str())
	for item := range input.Get("hex").Items() {
		digits := strings.TrimPrefix(strings.ToLower(strings.TrimSpace(item.Str())), "0x")
		decoded, _ := hex.DecodeString(strings.Repeat("0", len(digits)%2) + digits) // OpenClaw skips an invalid byte too.
		sent.Write(decoded)
	}
	for item := range input.Get("keys").Items() {
		switch name := item.Str(); {
		case strings.EqualFold(name, "enter") || strings.EqualFold(name, "return"):
			sent.WriteByte('\n')
		case strings.EqualFold(name, "space"):
			sent.WriteByte(' ')
		case !controlKey.MatchString(name):
			sent.WriteString(name)
		}
	}
	return strings.TrimRight(lineEndings.Replace(strings.ToValidUTF8(sent.String(), "\uFFFD")), "\n")
}
