package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/agentaudit/agentaudit/internal/analysis/query"
	"github.com/agentaudit/agentaudit/internal/platform/statedir"
	"github.com/agentaudit/agentaudit/internal/record/digest"
)

// periodFlags select a time range.
type periodFlags struct{ since, until string }

func (p *periodFlags) add(cmd *cobra.Command) {
	cmd.Flags().StringVar(&p.since, "since", "", `from this `+"`time`"+`: 2h, "3 days ago", yesterday, 14:30, 2027-01-02 or RFC 3339`)
	cmd.Flags().StringVar(&p.until, "until", "", "up to this `time`; a date includes the whole day")
}

func (p *periodFlags) apply(q *query.Query) (err error) {
	now := time.Now()
	if p.since != "" {
		if q.Since, _, err = query.ParseTime(p.since, now); err != nil {
			return fmt.Errorf("--since: %w", err)
		}
	}
	if p.until != "" {
		if _, q.Until, err = query.ParseTime(p.until, now); err != nil {
			return fmt.Errorf("--until: %w", err)
		}
		if q.Until.Before(q.Since) {
			return fmt.Errorf("--until (%s) is before --since (%s)", q.Until.Format(time.RFC3339), q.Since.Format(time.RFC3339))
		}
	}
	return nil
}

// digestKeyFlags name the keys by which redacted values are looked up.
type digestKeyFlags struct{ paths []string }

func (d *digestKeyFlags) add(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&d.paths, "digest-key", nil, "`file` with a collector's digest key or the root key (default: this machine's)")
}

func (d *digestKeyFlags) readKeys() (keys []digest.KeyFile, err error) {
	paths := d.paths
	if len(paths) == 0 {
		dir, err := statedir.ResolvePath("", statedir.Keys)
		if err != nil {
			return nil, err
		}
		paths = []string{filepath.Join(dir, digest.FileName)}
	}
	for _, path := range paths {
		key, err := digest.Read(path)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("searching redacted values requires a digest key, and %s does not exist: specify the file with --digest-key", path)
		} else if err != nil {
			return nil, err
		}
		keys = append(keys, key)
	}
	return keys, nil
}

// filterFlags select records.
type filterFlags struct {
	period periodFlags
	keys   digestKeyFlags
	where  string
	query  query.Query
}

type listFlag struct {
	name  string
	list  *[]string
	usage string
}

func (f *filterFlags) listFlags() []listFlag {
	q := &f.query
	return []listFlag{
		{"session", &q.Sessions, "the agent session's `id`, or a unique prefix"},
		{"user", &q.Users, "the `user` on whose behalf the agent acted"},
		{"actor", &q.Actors, "an `agent` anywhere in the chain of actors"},
		{"tool", &q.Tools, "the tool's `name`, with or without its MCP server"},
		{"event", &q.Events, "an event's `name`, or a kind: agent, gateway, host, auth, collector"},
		{"decision", &q.Decisions, "the `action` of a policy or gateway; deny matches every kind of denial"},
		{"correlation", &q.Correlations, "the correlation `id` of a scope elevation"},
		{"host", &q.Hosts, "the `host` on which the event occurred"},
		{"source", &q.Sources, "the `format` that reported it, such as claude-code"},
		{"value", &q.Values, "a `value` in any field, redacted or plaintext"},
	}
}

func (f *filterFlags) add(cmd *cobra.Command) {
	f.period.add(cmd)
	for _, flag := range f.listFlags() {
		cmd.Flags().StringArrayVar(flag.list, flag.name, nil, flag.usage)
	}
	f.keys.add(cmd)
	cmd.Flags().StringVar(&f.where, "where", "", "an OTTL `condition`, such as 'log.body[\"duration\"] > 2'")
	cmd.Flags().BoolVar(&f.query.Recorded, "recorded", false, "select and order by the collector's clock, not by when events happened")
	cmd.Flags().BoolVar(&f.query.IncludeDuplicates, "repeats", false, "include duplicate records of redelivered inputs")
}

func (f *filterFlags) buildQuery(ctx context.Context) (q query.Query, err error) {
	for _, flag := range f.listFlags() {
		// Reject an unset shell variable, which would otherwise produce a misleading empty result.
		if slices.Contains(*flag.list, "") {
			return q, fmt.Errorf("--%s is empty", flag.name)
		}
	}
	q = f.query
	if err := f.period.apply(&q); err != nil {
		return q, err
	}
	if len(q.Values) > 0 {
		if q.Keys, err = f.keys.readKeys(); err != nil {
			return q, err
		}
	}
	if f.where != "" {
		if err := applyWhere(ctx, f.where, &q); err != nil {
			return q, fmt.Errorf("--where: %w", err)
		}
	}
	return q, nil
}
