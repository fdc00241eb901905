package main

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/agentaudit/agentaudit/internal/cli/doctor"
	"github.com/agentaudit/agentaudit/internal/cli/install"
	"github.com/agentaudit/agentaudit/internal/platform/termescape"
)

func newDoctorCommand() *cobra.Command {
	var (
		d      doctor.Doctor
		store  storeFlags
		asJSON bool
	)
	cmd := &cobra.Command{
		Use:   "doctor [AGENT...]",
		Short: "Check the path from hook to store and report problems",
		Long: "Doctor checks each agent's settings, then sends one agent.other event through the\n" +
			"registered hook and waits for it in the store. The hook's options apply where no\nhook is registered.",
		ValidArgs: listAgentNames(),
		RunE: func(cmd *cobra.Command, args []string) error {
			named, err := install.LookupSetups(args)
			if err != nil {
				return err
			}
			failed, out := 0, cmd.OutOrStdout()
			d.Store, d.KeyFile = store.location, store.keyFile
			d.Report = func(f doctor.Finding) {
				line := fmt.Sprintf("%-5s %s: %s", f.Level, f.Subject, f.Text)
				if asJSON {
					text, _ := json.Marshal(f, jsontext.AllowInvalidUTF8(true)) // Strings always encode.
					line = string(text)
				}
				fmt.Fprintln(out, termescape.Escape(line))
				if f.Level == doctor.Fail {
					failed++
				}
			}
			if err := d.RunChecks(cmd.Context(), named); err != nil || failed == 0 {
				return err
			}
			return failf("%d of the checks failed", failed)
		},
	}
	store.add(cmd)
	addHookFlags(cmd, &d.Options)
	cmd.Flags().StringVar(&d.Root, "root", "", "read the administrator's settings under `directory` instead of /")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print each finding as a line of JSON")
	return cmd
}
