package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/agentaudit/agentaudit/config"
	"github.com/agentaudit/agentaudit/internal/cli/install"
	"github.com/agentaudit/agentaudit/internal/hook/client"
	"github.com/agentaudit/agentaudit/internal/hook/client/remote"
	"github.com/agentaudit/agentaudit/internal/hook/protocol"
	"github.com/agentaudit/agentaudit/internal/platform/statedir"
	"github.com/agentaudit/agentaudit/internal/platform/termescape"
)

// serviceStartTimeout bounds the wait for a new service's first response.
const serviceStartTimeout = 30 * time.Second

// An installer is one run of install or uninstall.
type installer struct {
	*cobra.Command
	scope   install.Scope
	dryRun  bool
	options client.Options
}

func newInstaller(cmd *cobra.Command, run func(*installer, []*install.Setup) error) *installer {
	in := &installer{Command: cmd}
	cmd.ValidArgs = listAgentNames()
	cmd.Flags().BoolVar(&in.dryRun, "dry-run", false, "print the changes as a diff without applying them")
	cmd.Flags().BoolVar(&in.scope.Managed, "managed", false, "use the administrator's settings, which users cannot disable")
	cmd.Flags().StringVar(&in.scope.Root, "root", "", "with --managed, write under `directory` instead of /")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		if cmd.Flag("root").Changed && (!in.scope.Managed || in.scope.Root == "") {
			return errors.New("--root requires a directory and --managed")
		}
		named, err := install.LookupSetups(args)
		if err != nil {
			return err
		}
		return run(in, named)
	}
	return in
}

func listAgentNames() (names []string) {
	for _, s := range install.Setups {
		names = append(names, s.Name)
	}
	return names
}

func addHookFlags(cmd *cobra.Command, o *client.Options) {
	for _, f := range o.Flags() {
		cmd.Flags().StringVar(f.Value, f.Name, "", f.Usage)
	}
}

func newInstallCommand() *cobra.Command {
	in := newInstaller(&cobra.Command{
		Use:   "install [AGENT...]",
		Short: "Register the hook with the agents on this machine",
		Long: "Install registers agentaudit-hook with the named agents, or with all that it finds.\n" +
			"Hooks fail closed, so it first starts a collector as a user service if none is running.\n\nAgents: " + strings.Join(listAgentNames(), ", "),
	}, (*installer).install)
	addHookFlags(in.Command, &in.options)
	in.Flags().BoolVar(&in.options.FailOpen, "fail-open", false, "allow agents' calls without rule checks while the collector is unreachable")
	return in.Command
}

func (in *installer) printStatus(format string, args ...any) {
	fmt.Fprintln(in.OutOrStdout(), termescape.Escape(fmt.Sprintf(format, args...)))
}

func (in *installer) apply(plan install.Plan) error {
	if in.dryRun {
		fmt.Fprint(in.OutOrStdout(), termescape.EscapeLines(plan.Diff()))
		return nil
	}
	return plan.Apply()
}

func (in *installer) install(setups []*install.Setup) error {
	setups, err := in.selectSetups(setups)
	if err != nil {
		return err
	}
	program, err := install.FindSiblingProgram(install.HookProgram)
	if err = errors.Join(err, in.pinCollector()); err != nil {
		return err
	}
	plans := make([]install.Plan, len(setups))
	for i, s := range setups {
		hooks, err := s.BuildHooks(program, in.options)
		if err == nil {
			plans[i], err = s.Register(in.scope, hooks)
		}
		if err != nil {
			return fmt.Errorf("%w; nothing was changed", err)
		}
	}
	if err := in.ensureCollector(); err != nil {
		return fmt.Errorf("%w\nNo hook was registered, because it would deny every critical event", err)
	}
	for i, s := range setups {
		if err := in.apply(plans[i]); err != nil {
			return err
		}
		switch file, _ := s.SettingsFile(in.scope); { // Register has resolved it.
		case len(plans[i]) == 0:
			in.printStatus("%s: already registered in %s", s.Name, file)
		case !in.dryRun:
			in.printStatus("%s: registered in %s", s.Name, file)
			if s.NextStep != "" && !in.scope.Managed {
				in.printStatus("  %s.", s.NextStep)
			}
		}
	}
	if !in.dryRun {
		in.printStatus("Restart running agents, then check with: agentaudit doctor")
	}
	return nil
}

func (in *installer) selectSetups(named []*install.Setup) (selected []*install.Setup, err error) {
	for _, s := range install.Setups {
		if !slices.Contains(named, s) && (len(named) > 0 || !s.IsDetected()) {
			continue
		}
		switch file, err := s.SettingsFile(in.scope); {
		case err != nil:
			return nil, err
		case file != "":
			selected = append(selected, s)
		case len(named) > 0:
			return nil, fmt.Errorf("%s has no administrator's settings: each user must run agentaudit install %s", s.Title, s.Name)
		default:
			in.printStatus("%s: skipped, since it has no administrator's settings", s.Name)
		}
	}
	if len(selected) == 0 {
		return nil, fmt.Errorf("no agent was found on PATH or in the home directory: name one of %s", strings.Join(listAgentNames(), ", "))
	}
	return install.ExpandProfiles(selected)
}

// pinCollector writes the choice of collector into the options, so that an agent's
// environment can neither lose nor change it.
func (in *installer) pinCollector() error {
	o := &in.options
	if err := o.Complete(); err != nil {
		return err
	}
	address, err := o.Address()
	if err != nil {
		return err
	}
	o.Home = cmp.Or(o.Home, os.Getenv(statedir.EnvVar))
	if address == protocol.SystemSocket {
		o.Socket = address
	} else if o.URL+o.Socket == "" && !in.scope.Managed {
		o.Home = filepath.Dir(address)
	}
	for _, f := range o.Flags() {
		if f.IsPath && *f.Value != "" {
			if *f.Value, err = filepath.Abs(*f.Value); err != nil {
				return err
			}
		}
	}
	return nil
}

func (in *installer) ensureCollector() error {
	status, err := remote.GetStatus(&in.options)
	isOwn := in.options.URL+in.options.Socket == "" && !in.scope.Managed
	switch {
	case err == nil:
		if in.scope.Managed && in.options.URL == "" && !status.Shared {
			in.printStatus("Warning: this collector serves only its own user. Other users' agents will be blocked until they can reach a collector: install the system package, or give --url.")
		}
		return nil
	case isOwn:
		return in.startService(err)
	case in.dryRun:
		in.printStatus("Warning: nothing would be registered now: %v", err)
		return nil
	}
	return fmt.Errorf("%w: start that collector first, or name another with --socket or --url", err)
}

func (in *installer) startService(statusErr error) error {
	collector, err := install.FindSiblingProgram("otelcol-agentaudit")
	if err != nil {
		return errors.Join(statusErr, err)
	}
	// The configuration stays if the service fails, for a manual start.
	file, plan, err := install.PlanConfig(in.options.Home, config.Local)
	if err == nil {
		err = in.apply(plan)
	}
	if err != nil {
		return err
	}
	manualStartAdvice := fmt.Errorf("start it yourself: with %s set to \"%s\", run \"%s\" --config \"%s\". Then run this again", statedir.EnvVar, in.options.Home, collector, file)
	service, err := install.UserService(runtime.GOOS)
	if service == nil || err != nil {
		return errors.Join(statusErr, err, manualStartAdvice)
	}
	plan, err = service.PlanInstall(collector, file, in.options.Home)
	if err == nil {
		err = in.apply(plan)
	}
	if err != nil || in.dryRun {
		return err
	}
	if err := service.Start(in.Context()); err != nil {
		return errors.Join(fmt.Errorf("no collector responds, and none can be started as a service: %w", err), plan.Inverse().Apply(), manualStartAdvice)
	}
	for deadline := time.Now().Add(serviceStartTimeout); in.Context().Err() == nil && time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		if _, err = remote.GetStatus(&in.options); err == nil {
			in.printStatus("collector: started as a user service, %s", service.File)
			return nil
		}
	}
	return fmt.Errorf("the service was started, but %w: see %s", cmp.Or(err, in.Context().Err()), service.Log)
}
