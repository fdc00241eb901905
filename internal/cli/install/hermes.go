package install

import (
	"errors"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/agentaudit/agentaudit/internal/hook/catalog"
	"github.com/agentaudit/agentaudit/internal/platform/textfile"
)

// hermesHooks is the "hooks" section of a YAML file. Only that section is re-encoded, because the YAML
// encoder keeps comments but not blank lines or indentation.
type hermesHooks struct{}

type hermesHandler struct {
	Command    string `yaml:"command"`
	Timeout    int    `yaml:"timeout"`
	FailClosed bool   `yaml:"fail_closed,omitempty"`
	Matcher    string `yaml:"matcher,omitempty"`
}

// decodeHermesEntry returns a list item and its command, which is nil unless it is ours.
func decodeHermesEntry(a *catalog.Agent, item *yaml.Node) (h hermesHandler, command []string) {
	if item.Decode(&h) != nil {
		return h, nil
	}
	return h, ParseHookCommand(a, h.Command)
}

func (hermesHooks) readHooks(a *catalog.Agent, text string) (hooks []Hook, err error) {
	var config struct{ Hooks map[string]yaml.Node }
	err = yaml.Unmarshal([]byte(text), &config)
	for event, list := range config.Hooks {
		for _, item := range list.Content {
			if h, command := decodeHermesEntry(a, item); command != nil && h.Matcher == "" {
				hooks = append(hooks, Hook{Event: event, Command: command})
			}
		}
	}
	return hooks, err
}

func (hermesHooks) editHooks(a *catalog.Agent, _, text string, hooks []Hook) (string, error) {
	var settings map[string]any
	if err := yaml.Unmarshal([]byte(text), &settings); err != nil {
		return "", err
	}
	body := strings.TrimPrefix(text, textfile.BOM)
	before, section, after, err := splitSection(body, "hooks")
	if err != nil {
		return "", err
	}
	edited, changed, err := editHermesSection(a, section, hooks)
	if err != nil || !changed {
		return text, err
	}
	if before != "" && !strings.HasSuffix(before, "\n") {
		edited = "\n" + edited
	}
	if strings.Contains(text, "\r\n") {
		edited = strings.ReplaceAll(edited, "\n", "\r\n")
	}
	text = text[:len(text)-len(body)] + before + edited + after

	// YAML has many layouts, so verify that the other settings are unchanged.
	var current map[string]any
	err = yaml.Unmarshal([]byte(text), &current)
	actual, _ := hermesHooks{}.readHooks(a, text)
	delete(settings, "hooks")
	delete(current, "hooks")
	if err != nil || len(actual) != len(hooks) || len(settings)+len(current) > 0 && !reflect.DeepEqual(settings, current) {
		return "", errors.New("cannot edit hooks in this YAML layout: write the top level in block style, as one document")
	}
	return text, nil
}

// splitSection splits text around the lines of a top-level key. If there is no
// such key, the section is empty and at the end.
func splitSection(text, key string) (before, section, after string, err error) {
	var doc yaml.Node
	if err := yaml.Unmarshal([]byte(text), &doc); err != nil || len(doc.Content) == 0 {
		return text, "", "", err
	}
	if strings.TrimSpace(text) == "{}" {
		return "", "", "", nil
	}
	topLevel, lines := doc.Content[0].Content, strings.SplitAfter(text, "\n")
	i := indexOfKey(doc.Content[0], key)
	if i < 0 {
		return text, "", "", nil
	}
	start, end := min(topLevel[i].Line-1, len(lines)), len(lines)
	if i+2 < len(topLevel) {
		end = min(topLevel[i+2].Line-1, end)
	}
	// Blank lines and unindented comments belong to the next key.
	for end > start+1 && (strings.TrimSpace(lines[end-1]) == "" || lines[end-1][0] == '#') {
		end--
	}
	return strings.Join(lines[:start], ""), strings.Join(lines[start:end], ""), strings.Join(lines[end:], ""), nil
}

func indexOfKey(mapping *yaml.Node, key string) int {
	for i := 0; i+1 < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == key {
			return i
		}
	}
	return -1
}

// ensureBlock returns the value of key as a block of that kind, creating it if necessary.
func ensureBlock(mapping *yaml.Node, key string, kind yaml.Kind) (*yaml.Node, error) {
	if indexOfKey(mapping, key) < 0 {
		mapping.Content = append(mapping.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: key}, &yaml.Node{Kind: kind})
	}
	i := indexOfKey(mapping, key)
	name, value := mapping.Content[i], mapping.Content[i+1]
	if value.Kind != kind && value.Tag != "!!null" {
		return nil, errors.New(key + " has the wrong YAML type: hooks must be a mapping of lists")
	}
	if len(value.Content) == 0 {
		name.LineComment += value.LineComment
		*value = yaml.Node{Kind: kind, HeadComment: value.HeadComment, FootComment: value.FootComment}
	}
	return value, nil
}

func editHermesSection(a *catalog.Agent, section string, hooks []Hook) (edited string, changed bool, err error) {
	doc := yaml.Node{Kind: yaml.DocumentNode, Content: []*yaml.Node{{Kind: yaml.MappingNode}}}
	if section != "" {
		if err := yaml.Unmarshal([]byte(strings.ReplaceAll(section, "\r\n", "\n")), &doc); err != nil {
			return "", false, errors.New("cannot parse the hooks section on its own: " + err.Error())
		}
	}
	if len(doc.Content) == 0 {
		return "", false, errors.New("cannot locate the hooks section: use LF or CRLF line endings")
	}
	events, err := ensureBlock(doc.Content[0], "hooks", yaml.MappingNode)
	if err != nil {
		return "", false, err
	}
	missing := slices.Clone(hooks)
	for i := len(events.Content) - 2; i >= 0; i -= 2 {
		list := events.Content[i+1]
		count := len(list.Content)
		list.Content = slices.DeleteFunc(list.Content, func(item *yaml.Node) bool {
			h, command := decodeHermesEntry(a, item)
			if index := findHookIndex(missing, events.Content[i].Value); index >= 0 && h == missing[index].toHermesHandler() {
				missing = slices.Delete(missing, index, index+1)
				return false
			}
			return command != nil
		})
		changed = changed || len(list.Content) < count
		if count > 0 && len(list.Content) == 0 {
			events.Content = slices.Delete(events.Content, i, i+2)
		}
	}
	for _, h := range missing {
		item := new(yaml.Node)
		list, err := ensureBlock(events, h.Event, yaml.SequenceNode)
		if err = errors.Join(err, item.Encode(h.toHermesHandler())); err != nil {
			return "", false, err
		}
		list.Content, changed = append(list.Content, item), true
	}
	if len(events.Content) == 0 {
		return extractComments(section), changed, nil
	}
	var out strings.Builder
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	err = errors.Join(encoder.Encode(&doc), encoder.Close())
	return out.String(), changed, err
}

// extractComments returns the user's comments from a section that held only our hooks.
func extractComments(section string) (comments string) {
	for line := range strings.Lines(section) {
		if line = strings.TrimSpace(strings.TrimPrefix(line, "hooks:")); strings.HasPrefix(line, "#") {
			comments += line + "\n"
		}
	}
	return comments
}

func (h Hook) toHermesHandler() hermesHandler {
	return hermesHandler{Command: h.line, Timeout: h.timeoutSeconds, FailClosed: h.failClosed}
}
