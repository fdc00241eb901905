package doctor

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/agentaudit/agentaudit/internal/auditlog/reader"
	"github.com/agentaudit/agentaudit/internal/cli/defaultstore"
	"github.com/agentaudit/agentaudit/internal/hook/client"
	"github.com/agentaudit/agentaudit/internal/hook/client/remote"
	"github.com/agentaudit/agentaudit/internal/hook/spool"
	"github.com/agentaudit/agentaudit/internal/platform/version"
	"github.com/agentaudit/agentaudit/internal/schema"
	"github.com/agentaudit/agentaudit/internal/storage"
	"github.com/agentaudit/agentaudit/internal/storage/backend"
)

const (
	// storeTimeout allows for a segment to be sealed and uploaded.
	storeTimeout = 30 * time.Second
	// maxClockSkew is the tolerated offset of the store's and the collector's clocks.
	maxClockSkew = 5 * time.Minute
)

func (d *Doctor) checkRoute(ctx context.Context, r route) {
	o := &r.options
	hookClient, _ := client.New(o, remote.NewTransport) // GetStatus returns the same error.
	status, err := remote.GetStatus(o)
	if err != nil {
		advice := "run agentaudit install to start it, or agentaudit uninstall to remove the hooks"
		if o.URL+o.Socket != "" {
			advice = "check the address and credentials, or contact the collector's operator"
		}
		d.reportf(Fail, "collector", "%v: %s", err, advice)
		d.checkSpool(hookClient, false)
		return
	}
	address, _ := o.Address() // GetStatus has resolved it.
	d.reportf(OK, "collector", "version %s responds at %s", status.Version, address)
	if status.Version != version.Version {
		d.reportf(Warn, "collector", "this program is version %s: restart the collector after an upgrade", version.Version)
	}
	d.checkSpool(hookClient, true)

	session, sent := "doctor-"+spool.NewID()[:10], time.Now()
	if err := sendTestEvent(ctx, r, session); err != nil {
		d.reportf(Fail, "hook", "%s: %v", r.program, err)
		return
	}
	d.reportf(OK, "hook", "%s committed a test event in session %s", r.program, session)

	location := d.Store
	if location == "" && o.URL == "" && !status.Shared {
		defaultStore, err := defaultstore.Resolve(filepath.Dir(address))
		// A collector that uses a directory store creates it at start-up.
		if _, statErr := os.Stat(defaultStore); err == nil && (statErr == nil || storage.IsURL(defaultStore)) {
			location = defaultStore
		}
	}
	if location == "" {
		d.reportf(Warn, "store", "not checked: name this collector's store with --store")
	} else if key, err := d.waitForSession(ctx, location, session, sent); err != nil {
		d.reportf(Fail, "store", "%v. See the collector's log, or give its store with --store", err)
	} else {
		d.reportf(OK, "store", "the test event is in %s, in the signed segment %s", location, key)
	}
}

// checkSpool delivers the spool if the collector is reachable, and reports what remains.
func (d *Doctor) checkSpool(client *client.Client, isReachable bool) {
	s, err := client.Spool()
	if err == nil && isReachable {
		err = client.Drain(nil)
	}
	if err != nil {
		d.reportf(Fail, "spool", "%v", err)
		return
	}
	directories, _ := os.ReadDir(filepath.Dir(s.Dir)) // The directory may not exist yet.
	for _, directory := range directories {
		dir := filepath.Join(filepath.Dir(s.Dir), directory.Name())
		if entries, _, _ := spool.New(dir).Size(); entries > 0 && dir == s.Dir {
			d.reportf(Warn, "spool", "%s holds undelivered events: %d", dir, entries)
		} else if entries > 0 {
			d.reportf(Warn, "spool", "%s holds events for another collector: %d. Deliver them with agentaudit-hook --drain and its options", dir, entries)
		}
	}
}

// sendTestEvent runs the program as an agent does. An observation never fails, but the
// hook writes to standard error if it was not recorded.
func sendTestEvent(ctx context.Context, r route, session string) error {
	r.options.Agent = "draft"
	cmd := exec.CommandContext(ctx, r.program, r.options.Args()...)
	cmd.Stdin = strings.NewReader(fmt.Sprintf(`{"event":%q,"what":{"name":"doctor"},"where":{"session_id":%q}}`, schema.Agent.Other(), session))
	var stderr strings.Builder
	cmd.Stderr = &stderr
	err := cmd.Run()
	if stderr.Len() > 0 {
		return errors.New(strings.TrimSpace(stderr.String()))
	}
	return err
}

// waitForSession returns the key of the segment that holds the session.
func (d *Doctor) waitForSession(ctx context.Context, location, session string, sent time.Time) (string, error) {
	cursors := map[string]string{}
	for {
		key, err := d.findSessionSegment(ctx, location, cursors, session, sent)
		switch {
		case key != "" || err != nil && !errors.Is(err, os.ErrNotExist):
			return key, err
		case time.Since(sent) > storeTimeout:
			return "", fmt.Errorf("the test event did not reach %s within %s", location, storeTimeout)
		}
		select {
		case <-ctx.Done():
			return "", ctx.Err()
		case <-time.After(250 * time.Millisecond):
		}
	}
}

// findSessionSegment reads the new segments of today's chains, starting at cursors.
func (d *Doctor) findSessionSegment(ctx context.Context, location string, cursors map[string]string, session string, sent time.Time) (string, error) {
	store, err := backend.Open(ctx, location)
	if err != nil {
		return "", err
	}
	storeReader, err := reader.New(ctx, store, d.KeyFile)
	if err != nil {
		return "", err
	}
	chains, err := storeReader.ListChains(ctx)
	if err != nil {
		return "", err
	}
	since := sent.Add(-maxClockSkew)
	for _, id := range chains {
		if id.StartTime().Before(since.Truncate(24 * time.Hour)) {
			continue
		}
		for ref, err := range storeReader.ListSegments(ctx, id, cursors[id.String()]) {
			if err != nil {
				return "", err
			}
			if cursors[id.String()] = ref.Key; ref.Stored.Before(since) {
				continue
			}
			_, lines, err := storeReader.Read(ctx, ref, nil)
			if err != nil {
				return "", err
			}
			if bytes.Contains(lines, []byte(`"`+session+`"`)) {
				return ref.Key, nil
			}
		}
	}
	return "", nil
}
