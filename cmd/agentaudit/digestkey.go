package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/agentaudit/agentaudit/internal/auditlog/signing"
	"github.com/agentaudit/agentaudit/internal/record/digest"
)

func newDigestKeyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "digest-key",
		Short: "Generate digest keys for a fleet",
		Long: "Investigators keep one root. Each collector gets only the key derived for its name,\n" +
			"so one search covers the fleet and a stolen key exposes one collector.",
	}
	cmd.AddCommand(&cobra.Command{
		Use:   "root",
		Short: "Print a new root key",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := cmd.OutOrStdout().Write(digest.Generate(true).Text())
			return err
		},
	}, &cobra.Command{
		Use:   "derive ROOT_FILE COLLECTOR",
		Short: "Print the key for the collector of that name",
		Long: "COLLECTOR must be the collector's name in the store, or a search with the root cannot\n" +
			"find its digests. `agentaudit keys` prints that name before the first +.",
		Args: cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := signing.CheckName(args[1]); err != nil {
				return err
			}
			root, err := digest.Read(args[0])
			if err != nil {
				return err
			}
			if !root.Root {
				return fmt.Errorf("%s is one collector's key: generate a root key with `agentaudit digest-key root`", args[0])
			}
			_, err = cmd.OutOrStdout().Write(root.Derive(args[1]).Text())
			return err
		},
	})
	return cmd
}
