package main

import (
	"os"
	"os/signal"

	"github.com/spf13/cobra"

	"github.com/agentaudit/agentaudit/internal/hook/client"
	"github.com/agentaudit/agentaudit/internal/hook/client/remote"
)

// newHookCommand returns the command that agentaudit-hook executes for a remote collector.
func newHookCommand() *cobra.Command {
	return &cobra.Command{
		Use:                "hook",
		Hidden:             true,
		DisableFlagParsing: true,
		Run: func(_ *cobra.Command, args []string) {
			signal.Reset()
			hook := client.Hook{Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, Remote: remote.NewTransport}
			os.Exit(hook.Run(client.Parse(args)))
		},
	}
}
