package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/agentaudit/agentaudit/internal/analysis/query"
	"github.com/agentaudit/agentaudit/internal/analysis/timeline"
	"github.com/agentaudit/agentaudit/internal/auditlog/proof"
	"github.com/agentaudit/agentaudit/internal/platform/atomicfile"
	"github.com/agentaudit/agentaudit/internal/platform/termescape"
)

type proveCommand struct {
	source          readerFlags
	session, output string
	asJSON          bool
}

func newProveCommand() *cobra.Command {
	var p proveCommand
	cmd := &cobra.Command{
		Use:     "prove --session ID -o FILE",
		Short:   "Write one session's records, with proofs that anyone can check offline",
		Example: "  agentaudit prove --session 60f7 -o session.proof\n  agentaudit verify session.proof --key trusted.keys",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if p.session == "" || p.output == "" {
				return errors.New("--session and -o are required")
			}
			if info, err := os.Stat(p.output); p.output == "-" || err == nil && !info.Mode().IsRegular() {
				return fmt.Errorf("-o %s is not a regular file", p.output)
			}
			// A proof must depend only on signatures, so the reader has no header cache.
			return p.source.runQuery(cmd.Context(), query.NewReader, func(rd *query.Reader) (query.Result, error) {
				return p.writeProof(cmd.Context(), rd, cmd.OutOrStdout())
			})
		},
	}
	p.source.add(cmd)
	cmd.Flags().StringVar(&p.session, "session", "", "the session's `ID`, or a unique prefix")
	cmd.Flags().StringVarP(&p.output, "output", "o", "", "write the bundle to `FILE`")
	cmd.Flags().BoolVar(&p.asJSON, "json", false, "print the summary as JSON")
	return cmd
}

func (p *proveCommand) writeProof(ctx context.Context, rd *query.Reader, out io.Writer) (query.Result, error) {
	session, result, err := timeline.FindSession(ctx, rd, p.session, p.source.owner)
	if errors.Is(err, timeline.ErrNoSession) {
		err = fmt.Errorf("%s has no verified record of session %q: `agentaudit show` lists the sessions", rd.Evidence().Store, p.session)
	}
	if err != nil {
		return result, err
	}
	// Write to a temporary file, so that the output is never incomplete.
	tempFile, err := os.CreateTemp(filepath.Dir(p.output), atomicfile.TempPattern)
	if err != nil {
		return result, fmt.Errorf("cannot write %s: %w", p.output, err)
	}
	defer os.Remove(tempFile.Name())
	written, err := proof.WriteBundle(ctx, tempFile, rd.Evidence(), session.ID, func(chainID, line string) bool {
		return session.Includes(query.Parse(chainID, line))
	})
	if err = errors.Join(err, tempFile.Close()); err == nil {
		err = os.Rename(tempFile.Name(), p.output)
	}
	switch {
	case err != nil:
	case p.asJSON:
		err = printJSONLine(out, struct {
			File    string      `json:"file"`
			Session string      `json:"session"`
			Owner   query.Owner `json:"owner"`
			Records int64       `json:"records"`
			Skipped int         `json:"skipped_segments"`
		}{p.output, written.Session, session.Owner, written.Records, written.Skipped})
	default:
		_, err = fmt.Fprintf(out, "Wrote %s: session %s, records: %d\nCheck it with `agentaudit verify FILE --key KEYS`. The collector's public key must be sent to the recipient separately.\n",
			termescape.Escape(p.output), termescape.Escape(written.Session), written.Records)
	}
	if written.Skipped > 0 {
		err = errors.Join(err, failf("records may be missing: %d segments failed verification, the first with %w; run `agentaudit verify`", written.Skipped, written.Failure))
	}
	// A hidden, overwritten or forked segment is in the bundle, so only missing records cause a failure.
	if err == nil && !result.HasMissingRecords {
		return query.Result{}, nil
	}
	return result, err
}
