package install

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// ExpandProfiles replaces each agent that has profiles with one setup per profile.
// A profile inherits no hooks, and `hermes -p` can select any of them.
func ExpandProfiles(setups []*Setup) (expanded []*Setup, err error) {
	for _, s := range setups {
		profiles := []*Setup{s}
		if s.Settings.HasProfiles {
			var listErr error
			profiles, listErr = s.listProfiles()
			err = errors.Join(err, listErr)
		}
		expanded = append(expanded, profiles...)
	}
	return expanded, err
}

// listProfiles returns at least the default profile, even with an error.
func (s *Setup) listProfiles() ([]*Setup, error) {
	root, err := s.SettingsDir()
	if err != nil {
		return []*Setup{s}, err
	}
	// HERMES_HOME can name a profile.
	if parent := filepath.Dir(root); filepath.Base(parent) == "profiles" {
		root = filepath.Dir(parent)
	}
	entries, err := os.ReadDir(filepath.Join(root, "profiles"))
	if errors.Is(err, fs.ErrNotExist) {
		return []*Setup{s}, nil
	}
	profiles := []*Setup{s.selectProfile("default", root)}
	for _, entry := range entries {
		directory := filepath.Join(root, "profiles", entry.Name())
		if info, err := os.Stat(directory); err == nil && info.IsDir() && !strings.HasPrefix(entry.Name(), ".") {
			profiles = append(profiles, s.selectProfile(entry.Name(), directory))
		}
	}
	return profiles, err
}

func (s Setup) selectProfile(name, directory string) *Setup {
	s.Profile, s.profileDirectory = name, directory
	s.NextStep = strings.Replace(s.NextStep, " with ", " with -p "+name+" ", 1)
	return &s
}

// getDefaultDirectory returns the directory of the user's settings on the system goos.
func (s *Setup) getDefaultDirectory(goos string) (string, error) {
	home, err := os.UserHomeDir()
	if s.Settings.WindowsDirectory != "" && goos == "windows" {
		return filepath.Join(cmp.Or(os.Getenv("LOCALAPPDATA"), filepath.Join(home, "AppData", "Local")), s.Settings.WindowsDirectory), err
	}
	return filepath.Join(home, s.Settings.Directory), err
}
