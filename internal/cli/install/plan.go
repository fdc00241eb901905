package install

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/agentaudit/agentaudit/internal/platform/atomicfile"
)

const maxSettingsSize = 8 << 20

// A Change replaces a file's text. An empty text means that the file does not exist.
type Change struct {
	Path, Before, After string
	// public files must be readable by every user's agent.
	public bool
}

// A Plan is a list of changes that have not been made yet.
type Plan []Change

// ReadSettings returns a settings file's text, or "" if there is no such file.
func ReadSettings(path string) (string, error) {
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(f, maxSettingsSize+1))
	if len(text) > maxSettingsSize {
		return "", fmt.Errorf("%s exceeds the limit of %d MiB for a settings file", path, maxSettingsSize>>20)
	}
	if strings.HasPrefix(string(text), "\xff\xfe") || strings.HasPrefix(string(text), "\xfe\xff") {
		return "", fmt.Errorf("%s is UTF-16, which agents do not read: save it as UTF-8", path)
	}
	return string(text), err
}

func (p *Plan) addEdit(path string, public bool, edit func(text string) (string, error)) error {
	before, err := ReadSettings(path)
	if err != nil {
		return err
	}
	after, err := edit(before)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	if after != before {
		*p = append(*p, Change{path, before, after, public})
	}
	return nil
}

// Diff returns the plan as a unified diff.
func (p Plan) Diff() string {
	var out strings.Builder
	for _, c := range p {
		out.Write(diff.Diff(c.Path, []byte(c.Before), c.Path, []byte(c.After)))
	}
	return out.String()
}

// Inverse returns the plan that undoes p.
func (p Plan) Inverse() (inverse Plan) {
	for _, c := range slices.Backward(p) {
		inverse = append(inverse, Change{c.Path, c.After, c.Before, c.public})
	}
	return inverse
}

// Apply makes the changes. Each file is replaced atomically.
func (p Plan) Apply() error {
	for _, c := range p {
		if err := c.apply(); err != nil {
			return fmt.Errorf("cannot write %s: %w", c.Path, err)
		}
	}
	return nil
}

func (c Change) apply() error {
	if current, err := ReadSettings(c.Path); err != nil {
		return err
	} else if current == c.After {
		return nil // Several profiles can link to one file.
	} else if current != c.Before {
		return errors.New("another program modified the file concurrently: retry")
	}
	// Settings are often symlinks into a dotfiles repository, so the target is written.
	target, linkErr := os.Readlink(c.Path)
	if linkErr == nil {
		var err error
		if c.Path, err = filepath.EvalSymlinks(c.Path); err != nil {
			return fmt.Errorf("cannot resolve the symlink to %s: %w", target, err)
		}
		if c.After == "" {
			c.After = "{}\n"
		}
	}
	if c.After != "" {
		return c.write()
	}
	if err := os.Remove(c.Path); err != nil {
		return err
	}
	if dir := filepath.Dir(c.Path); filepath.Base(dir) == PluginID {
		_ = os.Remove(dir) // It succeeds with the last file.
	}
	return nil
}

func (c Change) write() error {
	mode := fs.FileMode(0o600)
	if c.public {
		mode = 0o644
	}
	if err := createDirectory(filepath.Dir(c.Path), mode|mode>>2&0o111); err != nil {
		return err
	}
	temporary, err := atomicfile.WriteTemp(filepath.Dir(c.Path), []byte(c.After), 0o600)
	if err != nil {
		return err
	}
	defer os.Remove(temporary)
	if old, statErr := os.Stat(c.Path); statErr == nil {
		mode, err = old.Mode().Perm(), preserveOwner(temporary, old)
	}
	if err = errors.Join(err, os.Chmod(temporary, mode)); err != nil {
		return err
	}
	return os.Rename(temporary, c.Path)
}

// createDirectory ignores the umask, under which root's hooks could be hidden from agents.
func createDirectory(dir string, mode fs.FileMode) error {
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) || dir == filepath.Dir(dir) {
		return err
	}
	if err := createDirectory(filepath.Dir(dir), mode); err != nil {
		return err
	}
	if err := os.Mkdir(dir, mode); err != nil {
		return err
	}
	return os.Chmod(dir, mode)
}
