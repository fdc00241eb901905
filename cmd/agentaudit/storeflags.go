package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/agentaudit/agentaudit/internal/auditlog/reader"
	"github.com/agentaudit/agentaudit/internal/cli/defaultstore"
	"github.com/agentaudit/agentaudit/internal/platform/statedir"
	"github.com/agentaudit/agentaudit/internal/storage/backend"
)

// storeFlags are the flags of every command that reads a store.
type storeFlags struct {
	location, keyFile string
}

func (s *storeFlags) add(cmd *cobra.Command) {
	cmd.Flags().StringVar(&s.location, "store", "", "read the store at `PATH` or s3://BUCKET/PREFIX (default: this machine's)")
	cmd.Flags().StringVar(&s.keyFile, "key", "", "trust only the public keys in `FILE` (default: those cached on first use)")
	// An unset shell variable must not turn a strict check into a lenient one.
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		for _, name := range []string{"store", "key", "save-checkpoints"} {
			if flag := cmd.Flag(name); flag != nil && flag.Changed && flag.Value.String() == "" {
				return fmt.Errorf("--%s is empty", name)
			}
		}
		return nil
	}
}

func (s *storeFlags) open(ctx context.Context) (*reader.Reader, error) {
	if s.location == "" {
		var err error
		if s.location, err = getConfiguredStore(); err != nil {
			return nil, err
		}
	}
	store, err := backend.Open(ctx, s.location)
	if err != nil {
		return nil, err
	}
	return reader.New(ctx, store, s.keyFile)
}

// getConfiguredStore returns the location that readers use without --store.
func getConfiguredStore() (string, error) {
	dir, err := statedir.Dir()
	if err != nil {
		return "", err
	}
	return defaultstore.Resolve(dir)
}
