package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/agentaudit/agentaudit/internal/auditlog/reader"
	"github.com/agentaudit/agentaudit/internal/platform/parallel"
	"github.com/agentaudit/agentaudit/internal/platform/statedir"
	"github.com/agentaudit/agentaudit/internal/platform/termescape"
	"github.com/agentaudit/agentaudit/internal/storage"
	"github.com/agentaudit/agentaudit/internal/storage/backend"
)

// copyConcurrency hides a bucket's latency, and bounds the segments in memory.
const copyConcurrency = 8

func newCopyCommand() *cobra.Command {
	var from storeFlags
	var to storage.Target
	cmd := &cobra.Command{
		Use:   "copy --to STORE",
		Short: "Copy a store's verified segments to another store",
		Long: "Each chain references its predecessor, so a collector that moves to a new store needs its\n" +
			"earlier chains there too. Nothing is replaced or removed, and the command is idempotent.",
		Example: "  agentaudit copy --to s3://audit/agents --retention 1y\n  agentaudit copy --store s3://audit/agents --to ./evidence",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if to.Store == "" {
				return errors.New("name the store to copy to with --to")
			}
			capabilities, err := backend.GetCapabilities(to.Store)
			if err != nil {
				return err
			}
			if capabilities.Retention && to.Retention == "" {
				return errors.New("a bucket needs --retention, such as 90d or 7y: nobody can delete a segment before it ends")
			}
			if !capabilities.Retention && to != (storage.Target{Store: to.Store}) {
				return errors.New("a directory cannot lock its files: omit --retention, --mode and --legal-hold, or copy to s3://BUCKET/PREFIX")
			}
			retention, err := to.ResolveRetention(capabilities)
			if err != nil {
				return err
			}
			// The configured store may already be the target, so the default source is the store directory.
			if from.location, err = statedir.ResolvePath(from.location, statedir.Store); err != nil {
				return err
			}
			source, err := from.open(cmd.Context())
			if err != nil {
				return err
			}
			target, err := backend.OpenWriter(cmd.Context(), to.Store, retention)
			if err != nil {
				return err
			}
			if err := copySegments(cmd, source, target); err != nil {
				return err
			}
			// A plain `verify` would then pass on the source, and appear to verify the copy.
			if configured, err := getConfiguredStore(); err == nil && configured == source.Store.String() {
				cmd.PrintErrln(termescape.Escape(fmt.Sprintf("This machine's default store is still %s. To verify the copy: agentaudit verify --store %s", configured, target)))
			}
			return nil
		},
	}
	from.add(cmd)
	flags := cmd.Flags()
	flags.Lookup("store").Usage = "copy from `PATH` or s3://BUCKET/PREFIX (default: this machine's store directory)"
	flags.StringVar(&to.Store, "to", "", "copy to `PATH` or s3://BUCKET/PREFIX")
	flags.StringVar(&to.Retention, "retention", "", "in a bucket, lock each segment for `PERIOD` (90d, 7y) from now")
	flags.StringVar(&to.Mode, "mode", "", "the locks' `MODE`: compliance (the default) or governance")
	flags.BoolVar(&to.LegalHold, "legal-hold", false, "also set a legal hold on each segment")
	return cmd
}

func copySegments(cmd *cobra.Command, storeReader *reader.Reader, target storage.Store) error {
	// copySegment returns the reason why it skipped the segment, or "".
	copySegment := func(ctx context.Context, ref reader.Ref) (string, error) {
		object, err := storeReader.Fetch(ctx, ref)
		if err == nil {
			_, _, err = storeReader.Open(ctx, ref, object, nil)
		}
		if err == nil {
			err = target.Create(ctx, ref.Key, object)
		}
		if reader.IsInvalidSegment(err) || errors.Is(err, storage.ErrConflict) {
			return err.Error(), nil
		}
		return "", err
	}
	copiedCount, skippedCount := 0, 0
	for cause, err := range parallel.Map(cmd.Context(), storeReader.ListAllSegments(cmd.Context()), copyConcurrency, copySegment) {
		switch {
		case err != nil:
			return err
		case cause != "":
			skippedCount++
			cmd.PrintErrln("left out:", termescape.Escape(cause))
		default:
			copiedCount++
		}
	}
	if copiedCount+skippedCount == 0 {
		return fmt.Errorf("%s holds no segments: name the store to copy from with --store", storeReader.Store)
	}
	if _, err := fmt.Fprintf(cmd.OutOrStdout(), "Segments now also in %s: %d\n", termescape.Escape(target.String()), copiedCount); err != nil || skippedCount == 0 {
		return err
	}
	return failf("segments left out: %d; run `agentaudit verify` on both stores", skippedCount)
}
