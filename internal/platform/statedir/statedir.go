// Package statedir locates the state directory that the three programs share.
package statedir

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
)

// EnvVar is the environment variable that overrides the state directory.
const EnvVar = "AGENTAUDIT_HOME"

// Names inside the state directory.
const (
	Socket  = "hook.sock"
	Keys    = "keys"
	Journal = "journal"
	Store   = "store"
	Spool   = "spool"
	// Config is the configuration file of the user's service.
	Config = "config.yaml"
)

// Dir returns the state directory as an absolute path. It does not create it.
func Dir() (string, error) {
	if dir := os.Getenv(EnvVar); dir != "" {
		return filepath.Abs(dir)
	}
	return UserDir()
}

// UserDir returns the state directory that applies when EnvVar is not set.
func UserDir() (string, error) {
	if state := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(state) {
		return filepath.Join(state, "agentaudit"), nil
	}
	homeDir, err := os.UserHomeDir()
	if err != nil {
		return "", errors.New("cannot find the state directory: " + err.Error() + "; set " + EnvVar) // The hook program does not import fmt.
	}
	switch runtime.GOOS {
	case "darwin":
		return filepath.Join(homeDir, "Library", "Application Support", "agentaudit"), nil
	case "windows":
		return filepath.Join(homeDir, "AppData", "Local", "agentaudit"), nil
	}
	return filepath.Join(homeDir, ".local", "state", "agentaudit"), nil
}

// ResolvePath returns configured if it is set, and otherwise name inside the state directory.
func ResolvePath(configured, name string) (string, error) {
	if configured != "" {
		return configured, nil
	}
	dir, err := Dir()
	return filepath.Join(dir, name), err
}
