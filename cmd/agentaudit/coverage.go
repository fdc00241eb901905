package main

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/agentaudit/agentaudit/internal/analysis/coverage"
	"github.com/agentaudit/agentaudit/internal/analysis/query"
	"github.com/agentaudit/agentaudit/internal/cli/output"
	"github.com/agentaudit/agentaudit/internal/format/registry"
)

// supportsEvent reports whether source can emit event. The sensor has no format, and emits every host event.
func supportsEvent(source, event string) bool {
	format, err := registry.Lookup(source)
	return err != nil || slices.Contains(format.SupportedEvents, event)
}

func newCoverageCommand() *cobra.Command {
	var (
		source         readerFlags
		period         periodFlags
		q              query.Query
		expected       []string
		strict, asJSON bool
	)
	cmd := &cobra.Command{
		Use:   "coverage",
		Short: "Show what each source reported, and the inconsistencies between sources",
		Long: `Show which of the 34 events each agent, gateway and host reported, which it does not
support, and which REQUIRED claims were missing. Then list the findings: programs and
gateway tool calls with no hook record, denied calls that ran, calls with no outcome,
users' tokens with no actor, lost events and collector downtime.`,
		Example: `  agentaudit coverage --since yesterday --strict`,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := period.apply(&q); err != nil {
				return err
			}
			reader := newReader
			if strict {
				// --strict must depend only on signatures, so it uses no header cache.
				reader = query.NewReader
			}
			return source.runQuery(cmd.Context(), reader, func(rd *query.Reader) (query.Result, error) {
				report, result, err := coverage.Check(cmd.Context(), rd, q, coverage.Options{
					Owner: source.owner, Now: time.Now(), ExpectedPrograms: expected, SupportsEvent: supportsEvent,
				})
				switch {
				case err != nil:
				case asJSON:
					err = printJSONLine(cmd.OutOrStdout(), report)
				default:
					_, err = fmt.Fprint(cmd.OutOrStdout(), output.FormatCoverage(report))
				}
				switch {
				case err != nil || !strict:
				case report.Total() > 0:
					err = failf("findings: %d", report.Total())
				case report.Records == 0:
					err = failure{errors.New("there are no records to check: check --store, --since and --until")}
				}
				return result, err
			})
		},
	}
	cmd.Flags().SortFlags = false
	period.add(cmd)
	cmd.Flags().StringArrayVar(&q.Sessions, "session", nil, "check only the records of the session with this `id` or prefix")
	cmd.Flags().StringArrayVar(&expected, "expect", nil, "classify this `program` and its descendants as housekeeping, such as a hook of your own")
	cmd.Flags().BoolVar(&strict, "strict", false, "verify every header without the cache, and exit with status 1 if there are findings")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the report as JSON")
	source.add(cmd)
	return cmd
}
