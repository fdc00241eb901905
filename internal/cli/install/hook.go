package install

import (
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"mvdan.cc/sh/v3/shell"
	"mvdan.cc/sh/v3/syntax"

	"github.com/agentaudit/agentaudit/internal/hook/catalog"
	"github.com/agentaudit/agentaudit/internal/hook/client"
)

// HookProgram is the name of the program that agents run.
const HookProgram = "agentaudit-hook"

const (
	// timeoutMargin is added to the hook's timeout to give the agent's. Several agents allow a call when their
	// timeout expires, so the hook must deny it first.
	timeoutMargin = client.GracePeriod + 8*time.Second
	// MaxTimeout keeps the hook within OpenClaw's 15 s timeout.
	MaxTimeout = 10 * time.Second
)

// A Hook is one registered command.
type Hook struct {
	Event   string
	Command []string

	line           string
	timeoutSeconds int
	failClosed     bool
}

// BuildHooks returns what is registered for the agent: program with options, at each event.
func (s *Setup) BuildHooks(program string, options client.Options) (hooks []Hook, err error) {
	if options.TimeoutDuration() > MaxTimeout {
		return nil, fmt.Errorf("--timeout can be at most %s, or an agent's own timeout could expire first", MaxTimeout)
	}
	for _, e := range s.RegisteredEvents() {
		o := options
		o.Agent, o.Event = s.Name, e.Name
		h := Hook{Event: e.Name, timeoutSeconds: int(math.Ceil((o.TimeoutDuration() + timeoutMargin).Seconds())), failClosed: e.IsCritical() && !o.FailOpen}
		if e.MaxSeconds > 0 {
			// The hook needs the last second to spool the payload.
			o.Timeout, h.timeoutSeconds = fmt.Sprint(e.MaxSeconds-1, "s"), e.MaxSeconds
		}
		h.Command = append([]string{filepath.ToSlash(program)}, o.Args()...)
		if h.line, err = quoteCommand(h.Command); err != nil {
			return nil, err
		}
		hooks = append(hooks, h)
	}
	return hooks, nil
}

func quoteCommand(command []string) (string, error) {
	words := make([]string, len(command))
	for i, word := range command {
		var err error
		if words[i], err = syntax.Quote(word, syntax.LangPOSIX); err != nil {
			return "", fmt.Errorf("%q cannot be written in a hook's command: %w", word, err)
		}
	}
	return strings.Join(words, " "), nil
}

// formatNativeCommand returns the line for an agent whose shell on Windows is PowerShell.
func (h Hook) formatNativeCommand() string {
	if runtime.GOOS != "windows" {
		return h.line
	}
	line := "&"
	for _, word := range h.Command {
		line += " '" + strings.ReplaceAll(word, "'", "''") + "'"
	}
	return line
}

// ParseHookCommand returns the words of a line that runs our hook for this agent and nothing
// else, and nil for any other.
func ParseHookCommand(a *catalog.Agent, line string) []string {
	if !strings.Contains(line, HookProgram) {
		return nil
	}
	words, err := shell.Fields(strings.TrimPrefix(line, "& "), os.Getenv)
	if err != nil || len(words) < 2 || strings.TrimSuffix(filepath.Base(words[0]), ".exe") != HookProgram || words[1] != a.Name {
		return nil
	}
	return words
}

func findHookIndex(hooks []Hook, event string) int {
	return slices.IndexFunc(hooks, func(h Hook) bool { return h.Event == event })
}

// FindSiblingProgram returns the path of program name in this executable's directory. It prefers a symlink
// on PATH, which stays valid after an upgrade.
func FindSiblingProgram(name string) (string, error) {
	self, err := os.Executable()
	if err == nil {
		self, err = filepath.EvalSymlinks(self)
	}
	if err != nil {
		return "", err
	}
	path, err := exec.LookPath(filepath.Join(filepath.Dir(self), name))
	if err != nil {
		return "", fmt.Errorf("%s must be in the same directory as agentaudit: %w", name, err)
	}
	if link, err := exec.LookPath(name); err == nil {
		if target, _ := filepath.EvalSymlinks(link); target == path {
			return link, nil
		}
	}
	return path, nil
}
