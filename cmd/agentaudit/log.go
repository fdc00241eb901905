package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/agentaudit/agentaudit/internal/analysis/query"
	"github.com/agentaudit/agentaudit/internal/analysis/timeline"
	"github.com/agentaudit/agentaudit/internal/cli/output"
	"github.com/agentaudit/agentaudit/internal/platform/termescape"
)

// followInterval is the polling interval of --follow.
const followInterval = time.Second

func newLogCommand() *cobra.Command {
	var (
		source                readerFlags
		filters               filterFlags
		asJSON, asCSV, follow bool
	)
	cmd := &cobra.Command{
		Use:   "log",
		Short: "List the records that match, from all chains, in time order",
		Long: `List the records that match, from all chains, in time order.

A record must match every filter. A repeated filter matches any of its values.
In names, * matches any text.`,
		Example: `  agentaudit log --since 2h --decision deny
  agentaudit log --value T-1042
  agentaudit log --user lead@example.com --tool close_ticket --csv > calls.csv`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx := cmd.Context()
			q, err := filters.buildQuery(ctx)
			if err != nil {
				return err
			}
			out := bufio.NewWriterSize(cmd.OutOrStdout(), 64<<10)
			list := output.NewTable(out, screenWidth(), q.Recorded)
			if asJSON {
				list = output.JSONLines{Out: out}
			} else if asCSV {
				list = output.NewCSV(out)
			}
			flush := func() error { return cmp.Or(list.Flush(), out.Flush()) }
			var wait func(query.Result) error
			printedCount := 0
			if follow {
				wait = func(result query.Result) error {
					for ; printedCount < len(result.Problems); printedCount++ {
						fmt.Fprintln(cmd.ErrOrStderr(), "agentaudit:", termescape.Escape(result.Problems[printedCount]))
					}
					return cmp.Or(flush(), sleepContext(ctx, followInterval))
				}
			}
			return source.runQuery(ctx, newReader, func(rd *query.Reader) (query.Result, error) {
				sessions, selected, err := selectSessions(ctx, rd, q, source.owner)
				if err != nil {
					return selected, err
				}
				listed := false
				result, err := rd.Follow(ctx, q, sessions.Filter(func(r *query.Record) error {
					listed = true
					return list.Add(r)
				}), wait)
				if follow && errors.Is(err, context.Canceled) {
					err = nil
				}
				if err == nil && !listed && !asJSON {
					fmt.Fprintln(cmd.ErrOrStderr(), explainEmptyResult(q, result))
				}
				return selected.Merge(result), cmp.Or(err, flush())
			})
		},
	}
	cmd.Flags().SortFlags = false
	filters.add(cmd)
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "keep listing records as they reach the store")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print each stored record on a line")
	cmd.Flags().BoolVar(&asCSV, "csv", false, "print CSV whose cells stay text in a spreadsheet")
	cmd.MarkFlagsMutuallyExclusive("json", "csv")
	source.add(cmd)
	return cmd
}

// selectSessions returns the sessions that owner chooses. Without an owner it selects
// every record, and rejects a session id of several users unless q filters by user.
func selectSessions(ctx context.Context, rd *query.Reader, q query.Query, owner string) (_ timeline.Selection, result query.Result, _ error) {
	if owner != "" {
		return timeline.FindSessions(ctx, rd, q.Sessions, owner)
	}
	if len(q.Users) > 0 {
		return nil, result, nil
	}
	for _, prefix := range q.Sessions {
		// The search itself reports any other error.
		_, found, err := timeline.FindSession(ctx, rd, prefix, "")
		if _, ambiguous := errors.AsType[*timeline.OwnerError](err); ambiguous {
			return nil, found, err
		}
	}
	return nil, result, nil
}

// explainEmptyResult returns the message for an empty result, with its likely cause.
func explainEmptyResult(q query.Query, result query.Result) string {
	switch {
	case len(q.Sessions) > 0 && len(result.Sessions) == 0:
		return "No records match: no session id has that prefix. agentaudit show lists them; a new one takes about 5 seconds to reach the store."
	case len(q.Values) > 0:
		return "No records match. A redacted value is found only by its complete, exact text, not inside a prompt or a command."
	case len(q.Users)+len(q.Actors)+len(q.Tools)+len(q.Hosts)+len(q.Sources) > 0:
		return "No records match. Names must match exactly; use * as a wildcard."
	}
	return "No records match."
}

func sleepContext(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
