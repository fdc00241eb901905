package agentauditextension

import (
	"context"
	"fmt"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/extension/extensioncapabilities"

	"github.com/agentaudit/agentaudit/internal/collector/configcheck"
	"github.com/agentaudit/agentaudit/internal/collector/coordinator"
	"github.com/agentaudit/agentaudit/internal/pipeline/correlate"
	"github.com/agentaudit/agentaudit/internal/sensor"
)

type auditExtension struct {
	component.StartFunc
	coordinator.Coordinator
}

var _ extensioncapabilities.ConfigSnapshotWatcher = (*auditExtension)(nil)

// NotifyConfigSnapshot runs before any pipeline starts, and its error fails the start.
func (e *auditExtension) NotifyConfigSnapshot(_ context.Context, snapshot extensioncapabilities.ConfigSnapshot) (err error) {
	conf := snapshot.Effective()
	e.Config = configcheck.FromEffective(conf)
	if err := e.Config.Check(); err != nil {
		return err
	}
	if e.StartSettings, err = collectStartSettings(conf, e.Config); err != nil {
		return err
	}
	// The limit applies to the whole process, and is sized for our receivers only.
	if e.Config.IsDedicatedToIngest() {
		e.AfterShutdown(tuneHeap())
	}
	return nil
}

// collectStartSettings returns the settings that limit what the evidence can show. They come
// from the configuration, because hashchain writes the start record before these components start.
func collectStartSettings(conf *confmap.Conf, config configcheck.Config) (map[string]map[string][]string, error) {
	settings := map[string]map[string][]string{}
	for _, id := range config.ListUsedIDs("redact") {
		key, err := coordinator.LoadDigestKey(config.Get("processors", id, "digest_key").Str())
		if err != nil {
			return nil, fmt.Errorf("processors::%s: %w", id, err)
		}
		var claims []string
		for optIn := range config.Get("processors", id, "content").Items() {
			claims = append(claims, configcheck.ParseList(optIn.Get("claims"))...)
		}
		settings[id] = map[string][]string{"digest_key": {key.ID()}, "content": claims}
	}
	for _, id := range config.ListUsedIDs("correlate") {
		var section correlate.Config
		if err := decodeSection(conf, "processors::"+id, &section); err != nil {
			return nil, err
		}
		settings[id] = section.Settings()
	}
	for _, id := range config.ListUsedIDs("host_event") {
		if !config.Get("receivers", id, "sensor").IsSet() {
			continue
		}
		var section sensor.Config
		if err := decodeSection(conf, "receivers::"+id+"::sensor", &section); err != nil {
			return nil, err
		}
		settings[id] = section.Settings()
	}
	return settings, nil
}

func decodeSection(conf *confmap.Conf, key string, target any) error {
	section, err := conf.Sub(key)
	if err != nil {
		return err
	}
	return section.Unmarshal(target)
}
