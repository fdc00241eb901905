// Package install adds and removes agentaudit-hook in agents' settings, and sets up the collector as a user
// service. Each step first returns a Plan, so that an invalid file stops the run before any write.
package install

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/agentaudit/agentaudit/internal/hook/catalog"
)

// A Setup installs hooks for one agent, or for one of its profiles.
type Setup struct {
	*catalog.Agent
	// NextStep is what the user must still do before the agent runs the hooks.
	NextStep string
	// Profile is set by ExpandProfiles where the agent has several.
	Profile string

	// profileDirectory, if set, has the settings of Profile.
	profileDirectory string
}

// A layout reads and edits the hooks in one kind of settings file.
type layout interface {
	// editHooks returns text, the content of file, with our hooks replaced by hooks.
	editHooks(a *catalog.Agent, file, text string, hooks []Hook) (string, error)
	// readHooks returns our hooks in text.
	readHooks(a *catalog.Agent, text string) ([]Hook, error)
}

var layouts = [...]layout{
	catalog.GroupedJSON: jsonHooks{grouped: true}, catalog.VersionedJSON: jsonHooks{versioned: true},
	catalog.HermesYAML: hermesHooks{}, catalog.OpenClawPlugin: openClawPlugin{},
}

// Setups lists every agent.
var Setups = func() (setups []*Setup) {
	for _, a := range catalog.All {
		setups = append(setups, &Setup{Agent: a, NextStep: a.Settings.NextStep})
	}
	return setups
}()

// LookupSetups returns the setups of the named agents, each once.
func LookupSetups(names []string) (setups []*Setup, err error) {
	var known []string
	for _, s := range Setups {
		if known = append(known, s.Name); slices.Contains(names, s.Name) {
			setups = append(setups, s)
		}
	}
	for _, name := range names {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("unknown agent %q: use one of %s", name, strings.Join(known, ", "))
		}
	}
	return setups, nil
}

// A Scope selects user or managed settings.
type Scope struct {
	// Managed selects the administrator's settings, under Root if that is set.
	Managed bool
	Root    string
}

// SettingsDir returns the directory of the user's settings for this agent.
func (s *Setup) SettingsDir() (string, error) {
	if directory := cmp.Or(s.profileDirectory, os.Getenv(s.Settings.DirectoryVariable)); directory != "" {
		return filepath.Abs(directory)
	}
	if home := os.Getenv(s.Settings.HomeVariable); home != "" {
		return filepath.Abs(filepath.Join(home, s.Settings.Directory))
	}
	return s.getDefaultDirectory(runtime.GOOS)
}

// SettingsFile returns the settings file, or "" if the agent has none in that scope.
func (s *Setup) SettingsFile(scope Scope) (string, error) {
	if scope.Managed {
		return s.getManagedFile(scope.Root, runtime.GOOS), nil
	}
	directory, err := s.SettingsDir()
	if err != nil {
		return "", err
	}
	return filepath.Abs(cmp.Or(os.Getenv(s.Settings.FileVariable), filepath.Join(directory, s.Settings.File)))
}

func (s *Setup) getManagedFile(root, goos string) string {
	directory := s.Settings.ManagedDirectory.Linux
	switch goos {
	case "darwin":
		directory = s.Settings.ManagedDirectory.Darwin
	case "windows":
		directory = s.Settings.ManagedDirectory.Windows
	}
	if directory == "" {
		return ""
	}
	if root != "" {
		directory = filepath.Join(root, directory[len(filepath.VolumeName(directory)):])
	}
	return filepath.Join(directory, s.Settings.ManagedFile)
}

// IsDetected reports whether the agent's program is on the PATH, or the user has settings for it.
func (s *Setup) IsDetected() bool {
	for _, program := range s.Settings.Programs {
		if _, err := exec.LookPath(program); err == nil {
			return true
		}
	}
	directory, err := s.SettingsDir()
	if err == nil {
		_, err = os.Stat(directory)
	}
	return err == nil
}

// Register plans to replace our hooks in the agent's settings with hooks. An empty list uninstalls.
func (s *Setup) Register(scope Scope, hooks []Hook) (plan Plan, err error) {
	file, err := s.SettingsFile(scope)
	if err != nil || file == "" {
		return nil, err
	}
	// The plugin is written before the settings that refer to it.
	if s.Settings.Layout == catalog.OpenClawPlugin {
		if plan, err = PlanPlugin(file, len(hooks) > 0); err != nil {
			return nil, err
		}
	}
	err = plan.addEdit(file, scope.Managed, func(text string) (string, error) {
		return layouts[s.Settings.Layout].editHooks(s.Agent, file, text, hooks)
	})
	return plan, err
}

// ListInstalledHooks returns our hooks in the agent's settings.
func (s *Setup) ListInstalledHooks(scope Scope) ([]Hook, error) {
	file, err := s.SettingsFile(scope)
	if err != nil || file == "" {
		return nil, err
	}
	text, err := ReadSettings(file)
	if err != nil {
		return nil, err
	}
	hooks, err := layouts[s.Settings.Layout].readHooks(s.Agent, text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	return hooks, nil
}
