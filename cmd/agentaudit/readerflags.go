package main

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/agentaudit/agentaudit/internal/analysis/query"
	"github.com/agentaudit/agentaudit/internal/auditlog/chain"
	"github.com/agentaudit/agentaudit/internal/auditlog/reader"
	"github.com/agentaudit/agentaudit/internal/auditlog/verify"
	"github.com/agentaudit/agentaudit/internal/platform/statedir"
	"github.com/agentaudit/agentaudit/internal/platform/termescape"
)

// readerFlags are the flags of the commands that query a store.
type readerFlags struct {
	verifyFlags
	owner string
}

func (f *readerFlags) add(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.owner, "owner", "", "if several users have the session id, choose this `user`'s session")
	f.storeFlags.add(cmd)
	// These flags of verify distinguish expired records from missing ones.
	var verifyCommand cobra.Command
	f.addChecks(&verifyCommand)
	for _, name := range []string{"retention", "expired-before", "checkpoints"} {
		cmd.Flags().AddFlag(verifyCommand.Flags().Lookup(name))
	}
}

// loadExpectations returns what verify would require of the store with these options.
func loadExpectations(ev *reader.Reader, options verify.Options) (query.Expectations, error) {
	expected := query.Expectations{Expiry: reader.Expiry{Before: options.ExpiredBefore, Retention: options.Retention}}
	remembered, err := verify.ReadRememberedCheckpoints(ev.Store)
	if err != nil {
		return expected, err
	}
	for _, note := range slices.Concat(remembered, options.Checkpoints) {
		checkpoint, err := chain.ParseCheckpoint(note)
		if err != nil {
			return expected, err
		}
		expected.Checkpoints = append(expected.Checkpoints, checkpoint)
	}
	return expected, nil
}

// runQuery opens the store and calls run. It returns a failure if run found integrity problems.
func (f *readerFlags) runQuery(ctx context.Context, reader func(*reader.Reader) *query.Reader, run func(*query.Reader) (query.Result, error)) error {
	options, err := f.options()
	if err != nil {
		return err
	}
	ev, err := f.open(ctx)
	if err != nil {
		return err
	}
	expected, err := loadExpectations(ev, options)
	if err != nil {
		return err
	}
	// A scan has a small live heap and a high allocation rate.
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(128 << 20)
		debug.SetGCPercent(400)
	}
	result, err := run(reader(ev).SetExpectations(expected))
	if result.Incomplete != "" {
		err = errors.Join(err, errors.New(termescape.Escape(result.Incomplete)))
	}
	if result.InvalidCount == 0 {
		return err
	}
	problems := result.Problems
	if more := result.InvalidCount - len(problems); more > 0 {
		problems = append(problems, fmt.Sprintf("and %d more", more))
	}
	for i := range problems {
		problems[i] = termescape.Escape(problems[i])
	}
	text := strings.Join(problems, "\n  ")
	if result.HasMissingRecords {
		text += "\nIf the missing records have expired, specify --retention or --expired-before." +
			"\nIf the collector moved to this store, transfer its earlier chains with `agentaudit copy --store OLD --to NEW`."
	}
	return errors.Join(err, failf("integrity check failed, so records may be missing from this result; run agentaudit verify:\n  %s", text))
}

// newReader returns a reader with a header cache. Write access to the cache can hide records, so it is
// in the user's directory: AGENTAUDIT_HOME may belong to the collector under investigation.
func newReader(ev *reader.Reader) *query.Reader {
	dir, err := statedir.UserDir()
	if err != nil {
		// Without a home directory, run without the cache.
		return query.NewReader(ev)
	}
	return query.NewReader(ev).EnableHeaderCache(filepath.Join(dir, "index"))
}

// screenWidth returns the terminal's width, or 0 if stdout is not a terminal.
func screenWidth() int {
	width, _, _ := term.GetSize(int(os.Stdout.Fd()))
	return max(width, 0)
}

// printJSONLine prints v on one line that is safe on a terminal.
func printJSONLine(w io.Writer, v any) error {
	text, err := json.Marshal(v, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	if err == nil {
		_, err = fmt.Fprintln(w, termescape.Escape(string(text)))
	}
	return err
}
