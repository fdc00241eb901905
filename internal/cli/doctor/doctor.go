// Package doctor checks the path from an agent's settings to the store.
package doctor

import (
	"context"
	"fmt"
	"os/exec"
	"slices"
	"strings"

	"github.com/agentaudit/agentaudit/internal/cli/install"
	"github.com/agentaudit/agentaudit/internal/hook/client"
)

// A Level is the severity of a finding.
type Level string

// The levels. Only Fail means that events are not recorded or agents are blocked.
const (
	OK   Level = "ok"
	Warn Level = "warn"
	Fail Level = "FAIL"
)

// A Finding is the outcome of one check.
type Finding struct {
	Level   Level  `json:"level"`
	Subject string `json:"subject"`
	Text    string `json:"text"`
}

// A Doctor reports each finding as soon as its check completes.
type Doctor struct {
	Report func(Finding)
	// Options name the collector to try if no hook is registered.
	Options client.Options
	// Store is a directory or URL, by default the collector's own store. KeyFile is as for reader.New.
	Store, KeyFile string
	// Root is as in install.Scope.
	Root string

	routes []route
}

// A route is a hook program and the collector that it sends to.
type route struct {
	program string
	options client.Options
}

func (d *Doctor) reportf(level Level, subject, format string, args ...any) {
	d.Report(Finding{level, subject, fmt.Sprintf(format, args...)})
}

// RunChecks checks the named agents, or else all that are found or have our hooks.
// It returns an error only if the checks cannot run.
func (d *Doctor) RunChecks(ctx context.Context, named []*install.Setup) error {
	if err := d.Options.Complete(); err != nil {
		return err
	}
	checked := false
	for _, s := range install.Setups {
		if len(named) > 0 && !slices.Contains(named, s) {
			continue
		}
		profiles, err := install.ExpandProfiles([]*install.Setup{s})
		if err != nil {
			d.reportf(Fail, s.Name, "%v", err)
		}
		for _, profile := range profiles {
			checked = d.checkAgent(ctx, profile, len(named) > 0 || profile.IsDetected()) || checked
		}
	}
	if !checked {
		d.reportf(Warn, "agents", "no agent was found on PATH or in the home directory")
	}
	if len(d.routes) == 0 {
		program, err := install.FindSiblingProgram(install.HookProgram)
		if err != nil {
			return err
		}
		d.routes = []route{{program, d.Options}}
	}
	for _, r := range d.routes {
		d.checkRoute(ctx, r)
	}
	return ctx.Err()
}

// checkAgent reports whether it produced a finding.
func (d *Doctor) checkAgent(ctx context.Context, s *install.Setup, expected bool) bool {
	var registered []install.Scope
	for _, scope := range []install.Scope{{}, {Managed: true, Root: d.Root}} {
		hooks, err := s.ListInstalledHooks(scope)
		if err != nil {
			d.reportf(Fail, s.Name, "%v", err)
			return true
		}
		if len(hooks) > 0 {
			registered = append(registered, scope)
			d.checkRegistration(ctx, s, scope, hooks)
		}
	}
	switch {
	case len(registered) > 1:
		d.reportf(Warn, s.Name, "the user and the administrator have both registered the hook, so events may be recorded twice: run agentaudit uninstall %s", s.Name)
	case len(registered) == 0 && expected && s.Profile != "":
		d.reportf(Fail, s.Name, "no hook is registered in profile %s: run agentaudit install %s", s.Profile, s.Name)
	case len(registered) == 0 && expected:
		d.reportf(Fail, s.Name, "no hook is registered: run agentaudit install %s", s.Name)
	}
	return expected || len(registered) > 0
}

func (d *Doctor) checkRegistration(ctx context.Context, s *install.Setup, scope install.Scope, hooks []install.Hook) {
	var missing, problems []string
	for _, e := range s.RegisteredEvents() {
		if !slices.ContainsFunc(hooks, func(h install.Hook) bool { return h.Event == e.Name }) {
			missing = append(missing, e.Name)
		}
	}
	if len(missing) > 0 {
		problems = append(problems, "the hook is not registered for "+strings.Join(missing, ", "))
	}
	failsOpen := false
	for _, h := range hooks {
		o, err := client.Parse(h.Command[1:])
		if err == nil {
			_, err = exec.LookPath(h.Command[0])
		}
		if err != nil {
			problems = append(problems, "the hook cannot be run: "+err.Error())
			break
		}
		failsOpen = failsOpen || o.FailOpen
		o.Agent, o.Event, o.Timeout, o.FailOpen = "", "", d.Options.Timeout, false
		if r := (route{h.Command[0], *o}); !slices.Contains(d.routes, r) {
			d.routes = append(d.routes, r)
		}
	}
	reinstallCommand := "agentaudit install " + s.Name
	if scope.Managed {
		reinstallCommand += " --managed"
	}
	for _, problem := range problems {
		if s.Profile != "" {
			problem = "in profile " + s.Profile + ", " + problem
		}
		d.reportf(Fail, s.Name, "%s: run %s", problem, reinstallCommand)
	}
	if file, _ := s.SettingsFile(scope); len(problems) == 0 {
		d.reportf(OK, s.Name, "%d hooks are registered in %s", len(hooks), file)
	}
	if failsOpen {
		d.reportf(Warn, s.Name, "it fails open: no rule is enforced while the collector is unreachable")
	}
	if err := d.checkEnabled(ctx, s, scope, hooks); err != nil {
		d.reportf(Fail, s.Name, "%v", err)
	}
}
