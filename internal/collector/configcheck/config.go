// Package configcheck rejects a configuration that would break a guarantee of
// docs/configuration.md, and derives the values that depend on several components.
package configcheck

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/agentaudit/agentaudit/internal/pipeline/redact"
	"github.com/agentaudit/agentaudit/internal/record/jsonvalue"
)

// A Config is a read-only view of a whole Collector configuration.
type Config struct {
	root jsonvalue.Value
	// hasDefaults is set if root contains each component's defaults, so that an absent section is disabled.
	hasDefaults bool
}

// FromSource returns the view of a configuration as the user wrote it.
func FromSource(conf *confmap.Conf) Config { return newConfig(conf, false) }

// FromEffective returns the view of a configuration that the Collector has decoded and encoded again.
func FromEffective(conf *confmap.Conf) Config { return newConfig(conf, true) }

func newConfig(conf *confmap.Conf, hasDefaults bool) Config {
	tree := pcommon.NewValueEmpty()
	_ = tree.FromRaw(normalizeValue(conf.ToStringMap(), hasDefaults)) // normalizeValue returns only supported types.
	return Config{jsonvalue.Of(tree), hasDefaults}
}

// normalizeValue converts named types, such as time.Duration, to JSON types. With
// omitEmpty it removes null members and empty objects, which encode disabled sections.
func normalizeValue(raw any, omitEmpty bool) any {
	switch v := reflect.ValueOf(raw); {
	case !v.IsValid():
		return nil
	case v.CanInt():
		return v.Int()
	case v.Kind() == reflect.Bool:
		return v.Bool()
	case v.Kind() == reflect.Slice:
		items := make([]any, v.Len())
		for i := range items {
			items[i] = normalizeValue(v.Index(i).Interface(), omitEmpty)
		}
		return items
	case v.Kind() == reflect.Map:
		members := map[string]any{}
		for key, member := range v.Seq2() {
			if value := normalizeValue(member.Interface(), omitEmpty); value != nil || !omitEmpty {
				members[fmt.Sprint(key)] = value
			}
		}
		if len(members) == 0 && omitEmpty {
			return nil
		}
		return members
	}
	return fmt.Sprint(raw)
}

// Get returns the value at path.
func (c Config) Get(path ...string) jsonvalue.Value { return c.root.Get(path...) }

type pipeline struct {
	name                             string
	receivers, processors, exporters []string
}

func (c Config) listPipelines() (pipelines []pipeline) {
	for name, p := range c.Get("service", "pipelines").Members() {
		pipelines = append(pipelines, pipeline{name, ParseList(p.Get("receivers")), ParseList(p.Get("processors")), ParseList(p.Get("exporters"))})
	}
	slices.SortFunc(pipelines, func(a, b pipeline) int { return strings.Compare(a.name, b.name) })
	return pipelines
}

// ListUsedIDs returns the ids of the receivers and processors of componentType that are in a pipeline.
func (c Config) ListUsedIDs(componentType string) (ids []string) {
	for _, p := range c.listPipelines() {
		for _, id := range slices.Concat(p.receivers, p.processors) {
			if parseType(id) == componentType {
				ids = append(ids, id)
			}
		}
	}
	return ids
}

// IsDedicatedToIngest reports whether the collector has one of our ingest receivers,
// and no pipeline that is unrelated to the evidence.
func (c Config) IsDedicatedToIngest() (hasIngest bool) {
	for _, p := range c.listPipelines() {
		if findID(slices.Concat(p.receivers, p.processors, p.exporters), "hashchain", "worm") == "" {
			return false
		}
		hasIngest = hasIngest || findID(p.receivers, ingestReceivers...) != ""
	}
	return hasIngest
}

// ListAuthenticators returns, by transport, the authenticators of the otlp receivers that
// feed processorID. They name the senders of a static token, which has no subject.
func (c Config) ListAuthenticators(processorID string) map[string]string {
	names := map[string]string{}
	for _, p := range c.listPipelines() {
		if !slices.Contains(p.processors, processorID) {
			continue
		}
		for _, id := range p.receivers {
			for transport, listener := range c.Get("receivers", id, "protocols").Members() {
				if name := listener.Get("auth", "authenticator").Str(); name != "" && names[transport] != name {
					names[transport] = strings.TrimPrefix(names[transport]+" or "+name, " or ")
				}
			}
		}
	}
	return names
}

// GetClaimsFields returns claims::fields of the pipelines that list the receiver, which decodes with them.
func (c Config) GetClaimsFields(receiver component.ID) map[string]string {
	fields, _ := c.mergeClaimsFields(receiver.String()) // Check reports conflicts.
	return fields
}

func (c Config) mergeClaimsFields(receiverID string) (fields map[string]string, conflictingKey string) {
	fields = map[string]string{}
	for _, p := range c.listPipelines() {
		if !slices.Contains(p.receivers, receiverID) {
			continue
		}
		for key, value := range c.Get("processors", findID(p.processors, "claims"), "fields").Members() {
			if previous, isSet := fields[key]; isSet && previous != value.Text() {
				conflictingKey = key
			}
			fields[key] = value.Text()
		}
	}
	return fields, conflictingKey
}

// ComputeDigest returns the SHA-256 of the configuration without its secrets, which
// the digest would otherwise expose to a dictionary attack.
func (c Config) ComputeDigest() string {
	public := c.root.Clone()
	clearSecrets(public)
	sum := sha256.Sum256(jsonvalue.Append(nil, public.Raw()))
	return hex.EncodeToString(sum[:])
}

func clearSecrets(v jsonvalue.Value) {
	for item := range v.Items() {
		clearSecrets(item)
	}
	for key, member := range v.Members() {
		isSecret := redact.IsSecretName(strings.TrimSuffix(key, "s")) && !member.IsObject()
		if isSecret || key == "headers" || key == "key_pem" {
			member.Raw().SetStr("")
		}
		clearSecrets(member)
	}
}

func parseType(id string) string {
	componentType, _, _ := strings.Cut(id, "/")
	return componentType
}

// findID returns the first of ids whose type is in types, or "".
func findID(ids []string, types ...string) string {
	for _, id := range ids {
		if slices.Contains(types, parseType(id)) {
			return id
		}
	}
	return ""
}

// ParseList returns the strings of a list. Like the Collector, it also accepts one comma-separated string.
func ParseList(list jsonvalue.Value) (items []string) {
	for item := range list.Items() {
		items = append(items, strings.TrimSpace(item.Str()))
	}
	return append(items, strings.Fields(strings.ReplaceAll(list.Str(), ",", " "))...)
}
