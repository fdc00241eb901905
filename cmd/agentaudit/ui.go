package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/spf13/cobra"

	"github.com/agentaudit/agentaudit/internal/analysis/coverage"
	"github.com/agentaudit/agentaudit/internal/analysis/query"
	"github.com/agentaudit/agentaudit/internal/cli/webui"
)

func newUICommand() *cobra.Command {
	var (
		source   verifyFlags
		expected []string
		keys     digestKeyFlags
		port     uint16
	)
	cmd := &cobra.Command{
		Use:   "ui",
		Short: "Browse sessions, coverage and integrity in a read-only web UI",
		Long: `Browse sessions, coverage and integrity in a read-only web UI.

It listens on loopback only, and prints a single-use login link.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			options, err := source.options()
			if err != nil {
				return err
			}
			ev, err := source.open(cmd.Context())
			if err != nil {
				return err
			}
			required, err := loadExpectations(ev, options)
			if err != nil {
				return err
			}
			// An explicit --digest-key must exist. The default key is required only for a value search.
			if _, err := keys.readKeys(); err != nil && len(keys.paths) > 0 {
				return err
			}
			listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", port))
			if err != nil {
				return fmt.Errorf("%w: choose another --port, or omit it", err)
			}
			handler := webui.New(webui.Config{
				Evidence: ev, Reader: newReader(ev).SetExpectations(required), Filters: newQueryParser(keys), Verify: options,
				Coverage: coverage.Options{ExpectedPrograms: expected, SupportsEvent: supportsEvent},
			})
			server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second}
			context.AfterFunc(cmd.Context(), func() { server.Close() })
			fmt.Fprintln(cmd.ErrOrStderr(), "Open this link, which works once. Press Ctrl-C to stop.")
			fmt.Fprintln(cmd.OutOrStdout(), handler.FormatLoginURL(listener.Addr().String()))
			if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
				return err
			}
			return nil
		},
	}
	source.add(cmd)
	source.addChecks(cmd)
	keys.add(cmd)
	cmd.Flags().StringArrayVar(&expected, "expect", nil, "classify this `program` as housekeeping, as coverage does")
	cmd.Flags().Uint16Var(&port, "port", 0, "listen on this `port` of 127.0.0.1 (default: any free port)")
	return cmd
}

// newQueryParser returns a function that parses URL parameters like the flags of log.
func newQueryParser(keys digestKeyFlags) func(context.Context, url.Values) (query.Query, error) {
	return func(ctx context.Context, params url.Values) (query.Query, error) {
		f := filterFlags{keys: keys, period: periodFlags{since: params.Get("since"), until: params.Get("until")}}
		for _, flag := range f.listFlags() {
			*flag.list = params[flag.name]
		}
		return f.buildQuery(ctx)
	}
}
