package install

import (
	"encoding/json/jsontext"
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/agentaudit/agentaudit/internal/cli/install/jsonedit"
	"github.com/agentaudit/agentaudit/internal/hook/catalog"
)

// jsonHooks implements catalog.GroupedJSON and catalog.VersionedJSON.
type jsonHooks struct {
	grouped, versioned bool
}

func (f jsonHooks) checkSyntax(a *catalog.Agent, doc *jsonedit.Document) error {
	if what, line := doc.FindUnsupportedSyntax(a.Settings.Syntax); line > 0 {
		return fmt.Errorf("line %d: %s does not load a file with %s: remove it", line, a.Title, what)
	}
	return nil
}

// renderHandler fills in the agent's handler templates for h.
func renderHandler(a *catalog.Agent, h Hook) jsontext.Value {
	templates := &a.Settings.Handler
	members := templates.Members
	if h.failClosed && templates.FailClosedMembers != "" {
		members += "," + templates.FailClosedMembers
	}
	if runtime.GOOS == "windows" && templates.WindowsMembers != "" {
		members += "," + templates.WindowsMembers
	}
	return jsontext.Value("{" + strings.NewReplacer(
		"$command", catalog.QuoteJSON(h.line), "$nativeCommand", catalog.QuoteJSON(h.formatNativeCommand()),
		"$seconds", strconv.Itoa(h.timeoutSeconds), "$milliseconds", strconv.Itoa(1000*h.timeoutSeconds),
	).Replace(members) + "}")
}

// An entry is a handler of ours in a document.
type entry struct {
	Hook
	node *jsonedit.Node
	// hasMatcher is set if a matcher excludes some calls.
	hasMatcher bool
}

func (f jsonHooks) listEntries(a *catalog.Agent, doc *jsonedit.Document) (entries []entry) {
	for _, event := range doc.Root.Get("hooks").Items() {
		for _, item := range event.Items() {
			handlers := []*jsonedit.Node{item}
			if f.grouped {
				handlers = item.Get("hooks").Items()
			}
			hasMatcher := !slices.Contains([]string{"", "*", ".*"}, item.Get("matcher").Text())
			for _, n := range handlers {
				if command := ParseHookCommand(a, n.Get("command").Text()+n.Get("bash").Text()); command != nil {
					entries = append(entries, entry{Hook{Event: event.Key, Command: command}, n, hasMatcher})
				}
			}
		}
	}
	return entries
}

func (f jsonHooks) readHooks(a *catalog.Agent, text string) (hooks []Hook, err error) {
	doc, err := jsonedit.ParseDocument(text)
	if err != nil {
		return nil, err
	}
	for _, e := range f.listEntries(a, doc) {
		if !e.hasMatcher {
			hooks = append(hooks, e.Hook)
		}
	}
	if len(hooks) > 0 {
		err = f.checkSyntax(a, doc)
	}
	return hooks, err
}

// findStale returns our first handler that differs from expected, or else the expected hooks that are
// missing.
func (f jsonHooks) findStale(a *catalog.Agent, doc *jsonedit.Document, expected []Hook) (*jsonedit.Node, []Hook) {
	missing := slices.Clone(expected)
	for _, e := range f.listEntries(a, doc) {
		i := findHookIndex(missing, e.Event)
		if i < 0 || e.hasMatcher || !e.node.Equal(renderHandler(a, missing[i])) {
			return e.node, nil
		}
		missing = slices.Delete(missing, i, i+1)
	}
	return nil, missing
}

// editHooks never moves a correct handler, because Codex trusts hooks by their index.
func (f jsonHooks) editHooks(a *catalog.Agent, _, text string, hooks []Hook) (string, error) {
	doc, err := jsonedit.ParseDocument(text)
	if err != nil {
		return "", err
	}
	if len(hooks) == 0 && len(f.listEntries(a, doc)) == 0 {
		return text, nil
	}
	if err := f.checkSyntax(a, doc); err != nil && len(hooks) > 0 {
		return "", err
	}
	stale, missing := f.findStale(a, doc, hooks)
	for ; stale != nil; stale, missing = f.findStale(a, doc, hooks) {
		doc.Remove(f.selectRemovalNode(stale))
		if _, err := doc.Result(); err != nil {
			return "", err
		}
	}
	if f.versioned && len(hooks) > 0 && doc.Root.Get("version") == nil {
		doc.Set([]string{"version"}, 1)
	} else if f.versioned && len(hooks) == 0 && len(doc.Root.Children) == 1 {
		doc.Remove(doc.Root.Get("version"))
	}
	for _, h := range missing {
		var item any = renderHandler(a, h)
		if f.grouped {
			item = map[string][]any{"hooks": {item}}
		}
		doc.Append([]string{"hooks", h.Event}, item)
	}
	return getResultText(doc)
}

// selectRemovalNode returns the handler's group if it holds no other, since a matcher
// with no hooks is not valid.
func (f jsonHooks) selectRemovalNode(handler *jsonedit.Node) *jsonedit.Node {
	if list := handler.Parent; f.grouped && len(list.Children) == 1 {
		return list.Parent
	}
	return handler
}

// getResultText returns "" for an empty document.
func getResultText(doc *jsonedit.Document) (string, error) {
	text, err := doc.Result()
	if strings.TrimSpace(text) == "{}" {
		return "", err
	}
	return text, err
}
