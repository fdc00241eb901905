package doctor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/agentaudit/agentaudit/internal/cli/install"
	"github.com/agentaudit/agentaudit/internal/cli/install/jsonedit"
	"github.com/agentaudit/agentaudit/internal/hook/catalog"
)

// checkEnabled returns an error if the agent would silently skip the registered hooks.
func (d *Doctor) checkEnabled(ctx context.Context, s *install.Setup, scope install.Scope, hooks []install.Hook) error {
	for _, t := range s.Settings.Toggles {
		if !t.AllowsManaged || !scope.Managed {
			if err := checkToggle(t, s, scope.Managed, d.Root); err != nil {
				return err
			}
		}
	}
	switch {
	case s.Settings.Consent == catalog.CodexTrust && !scope.Managed:
		return d.checkCodexTrust(ctx, s, len(hooks))
	case s.Settings.Consent == catalog.HermesAllowlist:
		return checkHermesConsent(s, hooks)
	case s.Settings.Layout == catalog.OpenClawPlugin:
		return checkPluginFiles(s)
	}
	return nil
}

func checkToggle(t catalog.Toggle, s *install.Setup, managed bool, root string) error {
	scopes := []install.Scope{{Managed: true, Root: root}}
	if !t.AllowsManaged && (!managed || !t.Scoped) {
		scopes = append(scopes, install.Scope{})
	}
	for _, scope := range scopes {
		file, err := s.SettingsFile(scope)
		if err != nil {
			return err
		}
		doc, err := readJSON(file)
		if err != nil {
			return err
		}
		n := doc.Root.Get(strings.Split(t.Key, ".")...)
		if n.IsLiteral(t.Value) || slices.ContainsFunc(n.Items(), func(item *jsonedit.Node) bool { return item.Text() == t.Value }) {
			return fmt.Errorf("the hooks are disabled by %s in %s", t.Key, file)
		}
	}
	return nil
}

// readJSON treats a missing file as empty.
func readJSON(file string) (*jsonedit.Document, error) {
	text, err := install.ReadSettings(file)
	if err != nil {
		return nil, err
	}
	doc, err := jsonedit.ParseDocument(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	return doc, nil
}

func checkPluginFiles(s *install.Setup) error {
	file, err := s.SettingsFile(install.Scope{})
	if err != nil {
		return err
	}
	if plan, err := install.PlanPlugin(file, true); err != nil || len(plan) == 0 {
		return err
	}
	return errors.New("the plugin's files are missing, changed or from another release: run agentaudit install openclaw")
}

func checkHermesConsent(s *install.Setup, hooks []install.Hook) error {
	if os.Getenv("HERMES_SAFE_MODE") == "1" {
		return errors.New("the hooks are disabled by HERMES_SAFE_MODE")
	}
	file, err := s.SettingsFile(install.Scope{})
	if err != nil {
		return err
	}
	var config struct {
		AutoAccept bool `yaml:"hooks_auto_accept"`
	}
	text, err := install.ReadSettings(file)
	if err = errors.Join(err, yaml.Unmarshal([]byte(text), &config)); err != nil || config.AutoAccept || os.Getenv("HERMES_ACCEPT_HOOKS") == "1" {
		return err
	}
	allowed, err := readJSON(filepath.Join(filepath.Dir(file), "shell-hooks-allowlist.json"))
	if err != nil {
		return err
	}
	for _, h := range hooks {
		if !slices.ContainsFunc(allowed.Root.Get("approvals").Items(), func(n *jsonedit.Node) bool {
			return n.Get("event").Text() == h.Event && slices.Equal(install.ParseHookCommand(s.Agent, n.Get("command").Text()), h.Command)
		}) {
			return errors.New(s.NextStep)
		}
	}
	return nil
}
