// Command agentaudit sets up auditing, and reads and verifies the evidence.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/agentaudit/agentaudit/internal/platform/termescape"
	"github.com/agentaudit/agentaudit/internal/platform/version"
)

func listCommands() []*cobra.Command {
	return []*cobra.Command{
		// Setting up.
		newInstallCommand(),
		newUninstallCommand(),
		newDoctorCommand(),
		newKeysCommand(),
		newDigestKeyCommand(),

		// Recording.
		newImportCommand(),
		newCopyCommand(),
		newHookCommand(),

		// Reading.
		newLogCommand(),
		newShowCommand(),
		newCoverageCommand(),
		newUICommand(),

		// Proving.
		newVerifyCommand(),
		newProveCommand(),
	}
}

// A failure means that the command completed but a check failed: exit status 1. Any other error means
// that it could not complete: exit status 2.
type failure struct{ error }

func failf(format string, args ...any) error { return failure{fmt.Errorf(format, args...)} }

func main() { os.Exit(run()) }

func run() int {
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use:           "agentaudit",
		Short:         "Evidence of what AI agents do, and for whom",
		Version:       version.Version,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddCommand(listCommands()...)
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w (see %s --help)", err, cmd.CommandPath())
	})

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// A second signal terminates a command whose shutdown is slow.
	context.AfterFunc(ctx, stop)

	err := root.ExecuteContext(ctx)
	if err == nil {
		return 0
	}
	fmt.Fprintln(os.Stderr, "agentaudit:", termescape.EscapeLines(err.Error()))
	if errors.As(err, new(failure)) {
		return 1
	}
	return 2
}
