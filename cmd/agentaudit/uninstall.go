package main

import (
	"errors"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/agentaudit/agentaudit/internal/cli/install"
)

func newUninstallCommand() *cobra.Command {
	return newInstaller(&cobra.Command{
		Use:   "uninstall [AGENT...]",
		Short: "Remove the hook from agents' settings",
		Long: "Uninstall undoes install. With no AGENT it also removes the user service.\n" +
			"Spooled events are delivered, or else deleted. Keys and stored evidence are kept.",
	}, (*installer).uninstall).Command
}

// uninstall continues after a file that it cannot change, because it is the recovery path for a user whose
// agents are blocked.
func (in *installer) uninstall(named []*install.Setup) (failures error) {
	setups, changed := named, false
	if len(named) == 0 {
		setups = install.Setups
	}
	setups, failures = install.ExpandProfiles(setups)
	routes := listRoutes(in.scope)
	for _, s := range setups {
		plan, err := s.Register(in.scope, nil)
		if err == nil {
			err = in.apply(plan)
		}
		if err == nil && len(plan) > 0 && !in.dryRun {
			in.printStatus("%s: removed from %s", s.Name, plan[len(plan)-1].Path)
		}
		failures, changed = errors.Join(failures, err), changed || len(plan) > 0
	}
	if failures == nil && !changed {
		in.printStatus("No hook was registered.")
	}
	// Hooks that remain would fail closed without the service.
	removesService := failures == nil && len(named) == 0 && !in.scope.Managed
	// Files under --root are not this machine's settings.
	if in.scope.Root == "" {
		failures = errors.Join(failures, in.clearSpools(routes, newUninstalledFilter(setups, removesService)))
	}
	if changed && !in.dryRun {
		in.printStatus("Restart running agents: until then they may still run the hook.")
	}
	if removesService {
		failures = errors.Join(failures, in.removeService())
	}
	return failures
}

func (in *installer) removeService() error {
	service, err := install.UserService(runtime.GOOS)
	if service == nil || err != nil {
		return err
	}
	plan, err := service.PlanRemoval()
	if err != nil || len(plan) == 0 || in.dryRun {
		return errors.Join(err, in.apply(plan))
	}
	if err := service.Stop(in.Context()); err != nil {
		in.printStatus("Warning: the collector may still be running: %v", err)
	}
	if err = plan.Apply(); err == nil {
		in.printStatus("collector: the user service is removed; its keys and store are kept")
	}
	return err
}
