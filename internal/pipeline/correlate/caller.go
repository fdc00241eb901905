package correlate

import (
	"slices"
	"strings"

	"github.com/agentaudit/agentaudit/internal/platform/procinfo"
)

// A ProcessTable looks up running processes.
type ProcessTable struct {
	Lookup func(pid int) (procinfo.Info, error)
	Args   func(pid int) ([]string, error)
	User   func(pid int) (string, error)
}

const hookProgram = "agentaudit-hook"

var (
	shells = []string{"sh", "bash", "dash", "ash", "zsh", "ksh", "fish", "csh", "tcsh", "nu", "pwsh", "powershell", "cmd"}
	// wrapperPrograms make a hook call on behalf of their parent process.
	wrapperPrograms = []string{hookProgram, "curl", "wget", "nc", "socat", "env", "timeout", "nice", "nohup", "setsid", "xargs", "time"}
	// interactivePrograms start programs for a user. Tracking one would record that user's own activity.
	interactivePrograms = []string{
		"agentaudit", "init", "systemd", "launchd", "login", "su", "sudo", "doas", "runuser", "sshd", "sshd-session", "mosh-server",
		"cron", "crond", "atd", "tmux", "screen", "zellij", "script", "make", "containerd-shim", "containerd-shim-runc-v2", "conmon",
		"xterm", "konsole", "gnome-terminal-server", "alacritty", "kitty", "wezterm-gui", "ghostty", "foot", "terminal", "iterm2",
	}
)

// getProgramName returns "bash" for /bin/bash, -bash and BASH.EXE, and "tmux" for "tmux: server".
func getProgramName(path string) string {
	path, _, _ = strings.Cut(path, ": ")
	name := strings.ToLower(path[strings.LastIndexAny(path, `/\`)+1:])
	return strings.TrimSuffix(strings.TrimPrefix(name, "-"), ".exe")
}

func isShell(args []string) bool {
	return len(args) > 0 && slices.Contains(shells, getProgramName(args[0]))
}

// isPersistentShell reports whether args start a shell that reads commands from its input, instead of running one
// command or script.
func isPersistentShell(args []string) bool {
	if !isShell(args) {
		return false
	}
	for i := 1; i < len(args); i++ {
		switch arg := args[i]; {
		case slices.Contains([]string{"--rcfile", "--init-file", "--init-command", "-C", "-o", "-O", "+o", "+O"}, arg):
			i++
		case arg == "-s":
			return true
		case !strings.HasPrefix(arg, "-"):
			return false
		}
	}
	return true
}

// A caller is the agent process that made a hook call.
type caller struct {
	procinfo.Info
	// hook is the path by which it ran the hook program, or empty.
	hook string
}

// findCaller skips the hook program and the shells that ran it. It finds nothing if it first reaches an
// interactive shell or a terminal, as when the hook is run manually.
func (m ProcessTable) findCaller(pid int) (c caller, found bool) {
	const maxAncestors = 8
	for range maxAncestors {
		info, err := m.Lookup(pid)
		if err != nil {
			break
		}
		args, err := m.Args(pid)
		if err != nil || len(args) == 0 || isPersistentShell(args) {
			break
		}
		name := getProgramName(args[0])
		if slices.Contains(interactivePrograms, name) {
			break
		}
		if !isShell(args) && !slices.Contains(wrapperPrograms, name) {
			c.Info = info
			return c, pid > 1
		}
		if info.Terminal {
			break
		}
		if name == hookProgram {
			c.hook = findHookPath(args[:1])
		}
		pid = info.Parent
	}
	return caller{}, false
}
