package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/agentaudit/agentaudit/internal/analysis/query"
	"github.com/agentaudit/agentaudit/internal/analysis/timeline"
	"github.com/agentaudit/agentaudit/internal/cli/output"
)

type showCommand struct {
	source      readerFlags
	filters     filterFlags
	limit       int
	all, asJSON bool
}

func newShowCommand() *cobra.Command {
	var s showCommand
	cmd := &cobra.Command{
		Use:   "show [SESSION]",
		Short: "Show the timeline of an agent session, or list the sessions",
		Long: `Show the timeline of an agent session, in order of occurrence: prompts, elevations
and tool calls, and under each call its subagents, gateway requests and host activity.
A prefix of the id is enough. If several users have the id, choose one with --owner.

Without an argument, list the latest sessions that have a record matching the filters.`,
		Example: `  agentaudit show --value T-1042
  agentaudit show 60f7`,
		Args: cobra.MaximumNArgs(1),
	}
	cmd.Flags().SortFlags = false
	s.filters.add(cmd)
	cmd.Flags().IntVar(&s.limit, "limit", 50, "list this `number` of sessions at most")
	var forList []*pflag.Flag
	cmd.Flags().VisitAll(func(f *pflag.Flag) { forList = append(forList, f) })
	cmd.Flags().BoolVar(&s.all, "all", false, "do not aggregate timeline steps: list every file, process and model request")
	cmd.Flags().BoolVar(&s.asJSON, "json", false, "print a line of JSON for each session, and for each timeline step")
	s.source.add(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 && s.source.owner != "" {
			return errors.New("--owner chooses among the users of one session id: specify SESSION, or filter the list with --user")
		}
		if len(args) > 0 && cmd.Flags().Changed("user") {
			return errors.New("--user is for the list of sessions: choose among the users of one session id with --owner")
		}
		for _, f := range forList {
			if f.Changed && len(args) > 0 {
				return fmt.Errorf("--%s is for the list of sessions, and a timeline is never filtered: use agentaudit log --session to filter one", f.Name)
			}
		}
		ctx, out := cmd.Context(), bufio.NewWriterSize(cmd.OutOrStdout(), 64<<10)
		q, err := s.filters.buildQuery(ctx)
		if err != nil {
			return err
		}
		return s.source.runQuery(ctx, newReader, func(rd *query.Reader) (result query.Result, err error) {
			if len(args) > 0 {
				result, err = s.writeTimeline(ctx, rd, args[0], out)
			} else {
				result, err = s.listSessions(ctx, rd, q, out, cmd.ErrOrStderr())
			}
			return result, cmp.Or(err, out.Flush())
		})
	}
	return cmd
}

func (s *showCommand) listSessions(ctx context.Context, rd *query.Reader, q query.Query, out *bufio.Writer, notes io.Writer) (query.Result, error) {
	list, result, err := timeline.ListSessions(ctx, rd, q, s.limit)
	switch {
	case err != nil:
		return result, err
	case s.asJSON:
		for _, session := range list.Sessions {
			err = cmp.Or(err, printJSONLine(out, session))
		}
	case len(list.Sessions) == 0:
		fmt.Fprintln(notes, "No sessions match.")
	default:
		err = output.WriteSessions(out, screenWidth(), list.Sessions)
	}
	if err = cmp.Or(err, out.Flush()); list.More {
		fmt.Fprintln(notes, "Older sessions match too: increase --limit, or specify --until.")
	}
	if list.Sessionless > 0 {
		fmt.Fprintf(notes, "Matching records that name no session: %d. agentaudit log lists them.\n", list.Sessionless)
	}
	return result, err
}

func (s *showCommand) writeTimeline(ctx context.Context, rd *query.Reader, prefix string, out io.Writer) (query.Result, error) {
	session, found, err := timeline.FindSession(ctx, rd, prefix, s.source.owner)
	if err != nil {
		return found, err
	}
	if s.asJSON {
		err := printJSONLine(out, session)
		result, buildErr := timeline.Build(ctx, rd, session, s.all, func(step *timeline.Step) error { return printJSONLine(out, step) })
		return found.Merge(result), errors.Join(err, buildErr)
	}
	text, err := output.NewTimelineWriter(out, screenWidth(), session)
	if err != nil {
		return found, err
	}
	result, err := timeline.Build(ctx, rd, session, s.all, text.Add)
	return found.Merge(result), cmp.Or(err, text.Flush())
}
