package install

import (
	"embed"
	"encoding/json/jsontext"
	"path/filepath"
	"slices"

	"github.com/agentaudit/agentaudit/internal/cli/install/jsonedit"
	"github.com/agentaudit/agentaudit/internal/hook/catalog"
)

// PluginID names our OpenClaw plugin, and its directory beside openclaw.json.
const PluginID = catalog.HookName

//go:embed openclaw/index.js openclaw/package.json openclaw/openclaw.plugin.json
var plugin embed.FS

// openClawPlugin is an entry in openclaw.json that tells our plugin what to run.
type openClawPlugin struct{}

// A pluginHook is the Hook type of openclaw/index.js.
type pluginHook struct {
	Command []string       `json:"command"`
	Denial  jsontext.Value `json:"refusal,omitzero"`
}

func getPluginDirectory(settings string) string {
	return filepath.Join(filepath.Dir(settings), PluginID)
}

// PlanPlugin plans to write or remove the plugin beside that settings file.
func PlanPlugin(settings string, expected bool) (plan Plan, err error) {
	files, err := plugin.ReadDir("openclaw")
	for _, f := range files {
		if err != nil {
			break
		}
		err = plan.addEdit(filepath.Join(getPluginDirectory(settings), f.Name()), false, func(string) (string, error) {
			if !expected {
				return "", nil
			}
			text, err := plugin.ReadFile("openclaw/" + f.Name())
			return string(text), err
		})
	}
	return plan, err
}

func (openClawPlugin) readHooks(_ *catalog.Agent, text string) (hooks []Hook, err error) {
	doc, err := jsonedit.ParseDocument(text)
	if err != nil {
		return nil, err
	}
	for _, n := range doc.Root.Get("plugins", "entries", PluginID, "config", "hooks").Items() {
		h := Hook{Event: n.Key}
		for _, word := range n.Get("command").Items() {
			h.Command = append(h.Command, word.Text())
		}
		if len(h.Command) > 0 {
			hooks = append(hooks, h)
		}
	}
	return hooks, nil
}

func (openClawPlugin) editHooks(a *catalog.Agent, file, text string, hooks []Hook) (string, error) {
	doc, err := jsonedit.ParseDocument(text)
	if err != nil {
		return "", err
	}
	paths, allow := []string{"plugins", "load", "paths"}, []string{"plugins", "allow"}
	entry := func(path ...string) []string { return append([]string{"plugins", "entries", PluginID}, path...) }
	if len(hooks) == 0 {
		if doc.Root.Get(entry()...) == nil && findListItem(doc, paths, getPluginDirectory(file)) == nil {
			return text, nil
		}
		doc.Remove(doc.Root.Get(entry()...))
		doc.Remove(findListItem(doc, paths, getPluginDirectory(file)))
		// An empty list would allow every plugin.
		if len(doc.Root.Get(allow...).Items()) > 1 {
			doc.Remove(findListItem(doc, allow, PluginID))
		}
		return getResultText(doc)
	}

	config := map[string]pluginHook{}
	for _, h := range hooks {
		hook := pluginHook{Command: h.Command}
		if h.failClosed {
			hook.Denial = a.LookupEvent(h.Event).RenderDenial("The agentaudit hook could not be run, so this is denied. The user can run `agentaudit doctor` in a terminal to see why.")
		}
		config[h.Event] = hook
	}
	if findListItem(doc, paths, getPluginDirectory(file)) == nil {
		doc.Append(paths, getPluginDirectory(file))
	}
	if len(doc.Root.Get(allow...).Items()) > 0 && findListItem(doc, allow, PluginID) == nil {
		doc.Append(allow, PluginID)
	}
	doc.Set(entry("enabled"), true)
	doc.Set(entry("hooks", "allowConversationAccess"), true)
	doc.Set(entry("config", "hooks"), config)
	return getResultText(doc)
}

func findListItem(doc *jsonedit.Document, path []string, text string) *jsonedit.Node {
	items := doc.Root.Get(path...).Items()
	if i := slices.IndexFunc(items, func(n *jsonedit.Node) bool { return n.Text() == text }); i >= 0 {
		return items[i]
	}
	return nil
}
