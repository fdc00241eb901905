package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/agentaudit/agentaudit/internal/cli/install"
	"github.com/agentaudit/agentaudit/internal/hook/client"
	"github.com/agentaudit/agentaudit/internal/hook/client/remote"
	"github.com/agentaudit/agentaudit/internal/hook/protocol"
	"github.com/agentaudit/agentaudit/internal/hook/spool"
)

// concurrentDrainTimeout bounds the wait for another process that is delivering a spool.
const concurrentDrainTimeout = time.Minute

// listRoutes returns the options of the default collector and of each one that a registered hook names.
func listRoutes(scope install.Scope) (routes []client.Options) {
	addRoute := func(args []string) {
		o, _ := client.Parse(args) // A hook with a mistyped option spools too.
		o.Agent, o.Event, o.Timeout, o.FailOpen = "", "", "", false
		if !slices.Contains(routes, *o) {
			routes = append(routes, *o)
		}
	}
	for _, h := range listHooks(scope) {
		addRoute(h.Command[1:])
	}
	addRoute(nil)
	// An earlier installation may have used the user's own collector.
	for _, route := range slices.Clone(routes) {
		if directory, err := route.HomeDir(); err == nil {
			addRoute([]string{"--home", directory})
		}
	}
	return routes
}

// listHooks skips files that cannot be loaded, from which an agent runs no hook either.
func listHooks(scope install.Scope) (hooks []install.Hook) {
	setups, _ := install.ExpandProfiles(install.Setups)
	for _, s := range setups {
		installed, _ := s.ListInstalledHooks(scope)
		hooks = append(hooks, installed...)
	}
	return hooks
}

// newUninstalledFilter accepts the agents of setups that no scope registers any more.
// With all, it also accepts senders that install does not register, such as "draft".
func newUninstalledFilter(setups []*install.Setup, all bool) func(agent string) bool {
	remaining := slices.Concat(listHooks(install.Scope{}), listHooks(install.Scope{Managed: true}))
	return func(agent string) bool {
		return (all || slices.ContainsFunc(setups, func(s *install.Setup) bool { return s.Name == agent })) &&
			!slices.ContainsFunc(remaining, func(h install.Hook) bool { return h.Command[1] == agent })
	}
}

// clearSpools leaves no unredacted payload of an uninstalled agent, which nothing would
// deliver any more. It delivers what a collector accepts, and deletes the rest.
func (in *installer) clearSpools(routes []client.Options, isUninstalled func(agent string) bool) error {
	spools, failures := listSpools(routes)
	if in.dryRun {
		for _, s := range spools {
			if entryCount, _, _ := s.Size(); entryCount > 0 {
				in.printStatus("spool: %s holds undelivered events: %d. Those of uninstalled agents would be delivered, or else deleted", s.Dir, entryCount)
			}
		}
		return failures
	}
	var responding []*client.Client
	for _, route := range routes {
		if hookClient := in.deliverSpool(&route); hookClient != nil {
			responding = append(responding, hookClient)
		}
	}
	if err := in.Context().Err(); err != nil {
		return err // An interrupted delivery is no reason to delete.
	}
	for _, s := range spools {
		deletedCount, err := s.Discard(protocol.LostUninstalled, func(head []byte) bool { return isUninstalled(client.ParseSpooledAgent(head)) })
		if deletedCount > 0 {
			in.printStatus("spool: deleted unredacted events that could not be delivered from %s: %d. Their count is recorded as a collector.gap once that collector is reached", s.Dir, deletedCount)
		}
		if err != nil {
			failures = errors.Join(failures, fmt.Errorf("unredacted payloads may remain in %s: %w", s.Dir, err))
		}
	}
	for _, client := range responding {
		_ = client.Drain(in.Context().Done()) // It reports the deletions. If it fails, their count stays in the spool.
	}
	return failures
}

// listSpools includes the spools of collectors that no route names any more.
func listSpools(routes []client.Options) (spools []spool.Spool, failures error) {
	for _, route := range routes {
		routeSpool, err := (&client.Client{Options: &route}).Spool()
		var siblings []spool.Spool
		if err == nil {
			siblings, err = spool.List(filepath.Dir(routeSpool.Dir))
		}
		failures = errors.Join(failures, err)
		for _, s := range siblings {
			if !slices.Contains(spools, s) {
				spools = append(spools, s)
			}
		}
	}
	return spools, failures
}

// deliverSpool returns the route's client if its spool has entries and its collector responds.
func (in *installer) deliverSpool(route *client.Options) *client.Client {
	hookClient, _ := client.New(route, remote.NewTransport) // GetStatus returns the same error.
	s, _ := hookClient.Spool()                              // listSpools reports the error.
	initialCount, _, _ := s.Size()
	if initialCount == 0 && !s.HasBacklog() {
		return nil
	}
	if _, err := remote.GetStatus(route); err != nil {
		in.printStatus("spool: cannot deliver %s: %v", s.Dir, err)
		return nil
	}
	ctx, cancel := context.WithTimeout(in.Context(), concurrentDrainTimeout)
	defer cancel()
	// Drain returns at once while another process is delivering.
	err := hookClient.Drain(in.Context().Done())
	for ; err == nil && s.HasBacklog() && ctx.Err() == nil; err = hookClient.Drain(in.Context().Done()) {
		time.Sleep(50 * time.Millisecond)
	}
	if remainingCount, _, _ := s.Size(); remainingCount < initialCount {
		in.printStatus("spool: events sent to the collector from %s: %d", s.Dir, initialCount-remainingCount)
	}
	if err != nil {
		in.printStatus("spool: cannot deliver %s: %v", s.Dir, err)
	}
	return hookClient
}
