// Package defaultstore finds the store that commands read when --store is not set.
package defaultstore

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/agentaudit/agentaudit/internal/platform/statedir"
	"github.com/agentaudit/agentaudit/internal/storage"
)

// Resolve returns the store of the collector whose state directory is dir. It reads the service's
// configuration, because the default directory is stale once another store is set.
func Resolve(dir string) (string, error) {
	file := filepath.Join(dir, statedir.Config)
	var config struct {
		Exporters map[string]struct{ Store string }
	}
	text, err := os.ReadFile(file)
	if err == nil {
		err = yaml.Unmarshal(text, &config)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("cannot read the store location from %s; name it with --store: %w", file, err)
	}
	var locations []string
	for id, exporter := range config.Exporters {
		if id == "worm" || strings.HasPrefix(id, "worm/") {
			locations = append(locations, exporter.Store)
		}
	}
	switch {
	case len(locations) > 1:
		return "", fmt.Errorf("%s has several stores: name one with --store", file)
	case len(locations) == 0 || locations[0] == "":
		return filepath.Join(dir, statedir.Store), nil
	case strings.Contains(locations[0], "${") || !storage.IsURL(locations[0]) && !filepath.IsAbs(locations[0]):
		return "", fmt.Errorf("the store in %s, %q, depends on how the collector was started: name it with --store", file, locations[0])
	}
	return locations[0], nil
}
