package main

import (
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/spf13/cobra"

	"github.com/agentaudit/agentaudit/internal/auditlog/signing"
	"github.com/agentaudit/agentaudit/internal/platform/statedir"
)

func newKeysCommand() *cobra.Command {
	var dirFlag string
	// printKey prints the public key of the signer that loadSigner returns for the keys directory.
	printKey := func(cmd *cobra.Command, loadSigner func(dir string) (*signing.Signer, error)) error {
		if cmd.Flag("dir").Changed && dirFlag == "" {
			return errors.New("--dir is empty")
		}
		dir, err := statedir.ResolvePath(dirFlag, statedir.Keys)
		if err != nil {
			return err
		}
		s, err := loadSigner(dir)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return fmt.Errorf("there is no signing key in %s: start the collector once, or name its directory with --dir or %s", dir, statedir.EnvVar)
		case errors.Is(err, fs.ErrPermission):
			return fmt.Errorf("%w: run this as the collector's account", err)
		case err != nil:
			return err
		}
		_, err = fmt.Fprintln(cmd.OutOrStdout(), s.Public())
		return err
	}

	cmd := &cobra.Command{
		Use:     "keys",
		Short:   "Print the collector's public key, or rotate it",
		Long:    "Prints the collector's public key as a line of the file that --key takes.",
		Example: "  agentaudit keys >> trusted.keys",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return printKey(cmd, signing.Load) },
	}
	cmd.PersistentFlags().StringVar(&dirFlag, "dir", "", "the collector's keys are in `DIRECTORY` (default: keys in "+statedir.EnvVar+")")
	cmd.AddCommand(&cobra.Command{
		Use:   "rotate",
		Short: "Rotate the collector's signing key, and print the new public key",
		Long: "Both keys sign the rotation, so a reader that trusts one also trusts the other.\n" +
			"The collector deletes the old key once all records of its last chain are sealed.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			err := printKey(cmd, func(dir string) (*signing.Signer, error) { return signing.RequestRotation(dir, time.Now()) })
			if err == nil {
				cmd.PrintErrln("The collector changes to this key within a minute, or at its next start.")
			}
			return err
		},
	})
	return cmd
}
