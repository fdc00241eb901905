package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/agentaudit/agentaudit/internal/analysis/query"
	"github.com/agentaudit/agentaudit/internal/auditlog/proof"
	"github.com/agentaudit/agentaudit/internal/auditlog/signing"
	"github.com/agentaudit/agentaudit/internal/auditlog/verify"
	"github.com/agentaudit/agentaudit/internal/cli/verifyreport"
	"github.com/agentaudit/agentaudit/internal/storage"
)

type verifyFlags struct {
	storeFlags
	json                               bool
	checkpoints, accept                []string
	saveFile, expiredBefore, retention string
	maxDelay                           time.Duration
}

func newVerifyCommand() *cobra.Command {
	var f verifyFlags
	cmd := &cobra.Command{
		Use:   "verify [BUNDLE]",
		Short: "Verify the integrity of a store, or of a bundle from prove",
		Example: `  agentaudit verify
  agentaudit verify --store s3://audit/agents --key trusted.keys
  agentaudit verify session.proof --key trusted.keys`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 1 {
				return f.verifyBundle(cmd, args[0])
			}
			return f.verifyStore(cmd)
		},
	}
	f.add(cmd)
	f.addChecks(cmd)
	flags := cmd.Flags()
	flags.BoolVar(&f.json, "json", false, "print the report as JSON")
	flags.StringVar(&f.saveFile, "save-checkpoints", "", "if the store passes, write each chain's last checkpoint to `FILE`")
	return cmd
}

// addChecks adds the flags that affect the result of a store check.
func (f *verifyFlags) addChecks(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVar(&f.checkpoints, "checkpoints", nil, "require the store to contain the signed checkpoints in `FILE`")
	flags.StringVar(&f.retention, "retention", "", "treat absent records older than `PERIOD` (90d, 7y) as expired")
	flags.StringVar(&f.expiredBefore, "expired-before", "", "treat absent records from before `TIME` as expired (a date alone is UTC)")
	flags.DurationVar(&f.maxDelay, "max-delay", 0, "fail a segment that was stored more than `DURATION` (15m, 72h) after its records' time")
	flags.StringSliceVar(&f.accept, "accept", nil, "do not fail for the findings with these `IDS`")
}

func (f *verifyFlags) options() (o verify.Options, err error) {
	if o.Accept, o.MaxDelay = f.accept, f.maxDelay; o.MaxDelay < 0 {
		return o, errors.New("--max-delay is negative")
	}
	for _, file := range f.checkpoints {
		notes, err := verify.ReadCheckpoints(file)
		if err != nil {
			return o, err
		}
		if len(notes) == 0 {
			return o, fmt.Errorf("%s holds no checkpoint", file)
		}
		o.Checkpoints = append(o.Checkpoints, notes...)
	}
	if f.retention != "" {
		if o.Retention, err = storage.ParsePeriod(f.retention); err != nil {
			return o, fmt.Errorf("--retention: %w", err)
		}
	}
	if f.expiredBefore != "" {
		if o.ExpiredBefore, _, err = query.ParseTime(f.expiredBefore, time.Now().UTC()); err != nil {
			return o, fmt.Errorf("--expired-before: %w", err)
		}
		if o.ExpiredBefore.After(time.Now()) {
			return o, fmt.Errorf("--expired-before %s is in the future, and would treat every record as expired", f.expiredBefore)
		}
	}
	return o, nil
}

func (f *verifyFlags) verifyStore(cmd *cobra.Command) error {
	options, err := f.options()
	if err != nil {
		return err
	}
	reader, err := f.open(cmd.Context())
	if err != nil {
		return err
	}
	stopProgress := func() {}
	if term.IsTerminal(int(os.Stderr.Fd())) {
		options.Progress, stopProgress = verifyreport.NewProgressBar(cmd.Context(), os.Stderr, reader.Store)
	}
	report, err := verify.CheckStore(cmd.Context(), reader, options)
	if stopProgress(); err != nil {
		return err
	}
	if err := f.printReport(cmd.OutOrStdout(), report, verifyreport.FormatStore(report)); err != nil {
		return err
	}
	if !report.OK {
		return failf("the evidence in %s does not verify", report.Store)
	}
	if f.saveFile != "" {
		return report.SaveCheckpoints(f.saveFile)
	}
	return nil
}

func (f *verifyFlags) printReport(out io.Writer, report any, text string) error {
	if f.json {
		return printJSONLine(out, report)
	}
	_, err := io.WriteString(out, text)
	return err
}

func (f *verifyFlags) verifyBundle(cmd *cobra.Command, name string) error {
	if info, err := os.Stat(name); storage.IsURL(name) || err == nil && info.IsDir() {
		return fmt.Errorf("%s is not a bundle: to verify a store, use --store %s", name, name)
	}
	for _, flag := range []string{"store", "checkpoints", "save-checkpoints", "retention", "expired-before", "max-delay", "accept"} {
		if cmd.Flags().Changed(flag) {
			return fmt.Errorf("--%s is for a store, not for a bundle", flag)
		}
	}
	if f.keyFile == "" {
		return errors.New("a bundle needs --key FILE, with the collector's public key from someone you trust: `agentaudit keys` prints it there")
	}
	trusted, err := signing.ReadTrusted(f.keyFile)
	if err != nil {
		return err
	}
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	verdict, err := proof.Check(file, trusted)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	if err := f.printReport(cmd.OutOrStdout(), verdict, verifyreport.FormatBundle(verdict)); err != nil || verdict.OK {
		return err
	}
	return failf("the bundle %s does not verify", name)
}
