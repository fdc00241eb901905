package policy

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agentaudit/agentaudit/internal/platform/statedir"
	"github.com/agentaudit/agentaudit/internal/schema"
	"github.com/agentaudit/agentaudit/internal/toolcall/fileaccess"
)

// protectAudit is the one rule of the default configuration.
var protectAudit = Rule{
	Name:   "protect-audit",
	Events: []string{schema.BeforeToolUse, schema.BeforeCommandExecution, schema.BeforeFileAccess, schema.BeforeMCPExecution},
	When:   "TouchesAudit()",
	Action: "deny",
	Reason: "The call would change the audit's state or hook settings, or read its keys. If that is needed, the user must do it.",
}

// defaultStateDirectories are the defaults of AGENTAUDIT_HOME on each system.
var defaultStateDirectories = []string{
	"~/.local/state/agentaudit", "**/.local/state/agentaudit", "~/Library/Application Support/agentaudit",
	"~/AppData/Local/agentaudit", "/var/lib/agentaudit",
}

// serviceFiles configure and start the collector's service.
var serviceFiles = []string{
	"/etc/agentaudit", "/run/agentaudit", "/etc/systemd/system/agentaudit.service*",
	"~/.config/systemd/user/agentaudit.service*", "~/Library/LaunchAgents/agentaudit.plist",
}

// CollectorPaths are the paths that the protect-audit rule covers.
type CollectorPaths struct {
	// Home is the user's home directory, and State is AGENTAUDIT_HOME.
	Home, State string
	// Files are its programs and configuration files.
	Files []string
	// Agents are the agents' hook settings.
	Agents AgentPaths
}

// AgentPaths are the files that register or disable agents' hooks.
type AgentPaths struct {
	// User paths are relative to a home or project directory. Managed paths are absolute.
	User, Managed []string
	// Variables maps environment variables to their defaults, relative to the home directory.
	Variables map[string]string
}

// ResolveCollectorPaths describes the running collector.
func ResolveCollectorPaths() (CollectorPaths, error) {
	state, err := statedir.Dir()
	paths := CollectorPaths{State: state}
	paths.Home, _ = os.UserHomeDir() // A service may have none.
	if program, err := os.Executable(); err == nil {
		hook := filepath.Join(filepath.Dir(program), "agentaudit-hook"+filepath.Ext(program))
		paths.Files = append(paths.Files, program, hook)
	}
	for i, arg := range os.Args {
		name, hasValue := strings.CutPrefix(arg, "--config=")
		if hasValue || i > 0 && os.Args[i-1] == "--config" {
			name, _ = filepath.Abs(strings.TrimPrefix(name, "file:")) // Stat skips values that are not files.
			if _, err := os.Stat(name); err == nil {
				paths.Files = append(paths.Files, name)
			}
		}
	}
	return paths, err
}

func (s CollectorPaths) newEnv() *fileaccess.Env {
	user, state := filepath.ToSlash(s.Home), filepath.ToSlash(s.State)
	// A service account's home directory is not that of the agents' users.
	if user == "" || user == "/" || strings.HasPrefix(user+"/", state+"/") {
		user = "/home/~"
	}
	variables := map[string]string{
		statedir.EnvVar: state, "XDG_STATE_HOME": user + "/.local/state", "XDG_CONFIG_HOME": user + "/.config",
		"LOCALAPPDATA": user + "/AppData/Local",
	}
	for name, relative := range s.Agents.Variables {
		variables[name] = path.Join(user, relative)
	}
	return &fileaccess.Env{Home: user, Variables: variables}
}

// listProtectedPatterns returns the paths that must not be written, and those that must not be read either.
func (s CollectorPaths) listProtectedPatterns(env *fileaccess.Env, protected []string) (state, secrets []fileaccess.PathPattern, err error) {
	directories := slices.Concat(defaultStateDirectories, toLiteralPatterns(s.State))
	readOnly := slices.Concat(directories, serviceFiles, s.Agents.Managed, protected, toLiteralPatterns(s.Files...))
	for _, name := range s.Agents.User {
		readOnly = slices.Concat(readOnly, []string{"**/" + name, "~/" + name}, toLiteralPatterns(filepath.Join(env.Home, name)))
	}
	unreadable := slices.Clone(protected)
	for _, directory := range directories {
		// The spool holds raw payloads.
		unreadable = append(unreadable, directory+"/"+statedir.Keys, directory+"/"+statedir.Spool)
	}
	if state, err = parsePatterns(env, readOnly); err != nil {
		return nil, nil, err
	}
	secrets, err = parsePatterns(env, unreadable)
	return state, secrets, err
}

// toLiteralPatterns returns patterns that match names and their symlink targets.
func toLiteralPatterns(names ...string) (patterns []string) {
	escaper := strings.NewReplacer("[", "?", "*", "?")
	for _, name := range names {
		patterns = append(patterns, escaper.Replace(filepath.ToSlash(name)))
		if target, err := filepath.EvalSymlinks(name); err == nil && target != name {
			patterns = append(patterns, escaper.Replace(filepath.ToSlash(target)))
		}
	}
	return patterns
}
