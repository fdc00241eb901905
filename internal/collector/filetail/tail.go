package filetail

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/open-telemetry/opentelemetry-collector-contrib/pkg/stanza/fileconsumer/matcher"
	"go.uber.org/zap"

	"github.com/agentaudit/agentaudit/internal/format"
	"github.com/agentaudit/agentaudit/internal/format/registry"
)

const defaultPollInterval = 200 * time.Millisecond

// A tail follows one set of files.
type tail struct {
	feed      *Feed
	files     *Files
	format    *format.Format
	patterns  *matcher.Matcher
	positions positionFile
	tracker   tracker
	// saveFailed is set while positions cannot be saved.
	saveFailed bool
}

func newTail(f *Feed, files *Files, positionsPath string) (t *tail, err error) {
	t = &tail{feed: f, files: files, positions: positionFile{path: positionsPath}}
	if t.format, err = registry.Lookup(files.Format, f.kind); err != nil {
		return nil, err
	}
	if t.patterns, err = matcher.New(matcher.Criteria{Include: files.Include, Exclude: files.Exclude}); err != nil {
		return nil, err
	}
	saved, first, err := t.positions.load()
	if err != nil {
		return nil, fmt.Errorf("opening the files' positions: %w", err)
	}
	for _, p := range saved {
		p.orphaned = time.Now()
	}
	t.tracker = tracker{logger: f.set.Logger, byID: map[string]*logFile{}, orphans: saved}
	opened := t.openFiles()
	if len(opened) == 0 {
		f.set.Logger.Warn("No file matches " + strings.Join(files.Include, ", ") + " yet")
	}
	if first && files.StartAt == "end" {
		for _, file := range opened {
			skipToEnd(file)
		}
	}
	if err := t.positions.save(t.tracker.listPositions()); err != nil {
		t.closeFiles()
		return nil, fmt.Errorf("saving the files' positions: %w", err)
	}
	return t, nil
}

func skipToEnd(f *logFile) {
	p := f.position
	if p.setHead(f.readHead()); f.isGzip() {
		p.GzipSize = f.info.Size()
	} else {
		sample, _ := f.readBefore(f.info.Size()) // A shorter sample shows as a truncation.
		p.Offset, p.TailSum = f.info.Size(), hashBytes(sample)
	}
	f.assigned = f.info.Size() > 0
}

func (t *tail) openFiles() []*logFile {
	paths, _ := t.patterns.MatchFiles() // Finding none counts as an error.
	return t.tracker.openFiles(paths)
}

func (t *tail) closeFiles() {
	for _, f := range t.tracker.byID {
		t.tracker.closeFile(f)
	}
}

// run polls until ctx is done.
func (t *tail) run(ctx context.Context) {
	defer t.closeFiles()
	ticker := time.NewTicker(cmp.Or(t.files.PollInterval, defaultPollInterval))
	defer ticker.Stop()
	for ctx.Err() == nil {
		if t.poll(ctx) {
			continue
		}
		select {
		case <-ctx.Done():
		case <-ticker.C:
		}
	}
}

// poll reports whether a file has a backlog left.
func (t *tail) poll(ctx context.Context) (backlog bool) {
	files := t.openFiles()
	t.tracker.assignPositions(files)
	// After a crash, a rotated copy finds its TextID only through a saved head.
	t.savePositions()
	for _, f := range files {
		// A writer can go on in a renamed file until it reopens its log.
		finished := !f.matched && f.isSettled()
		if f.assigned && (f.pending || finished) && !f.isGzipInProgress() && t.readFile(ctx, f, finished) {
			backlog = true
		} else if finished && ctx.Err() == nil && (f.assigned || f.info.Size() == 0) {
			if f.refreshInfo(); f.isSettled() {
				t.tracker.closeFile(f)
			}
		}
	}
	t.savePositions()
	return backlog
}

// savePositions only logs a failure, which at worst repeats inputs after a restart.
func (t *tail) savePositions() {
	err := t.positions.save(t.tracker.listPositions())
	if err != nil && !t.saveFailed {
		t.feed.set.Logger.Error("Cannot save the positions of tailed files", zap.Error(err))
	}
	t.saveFailed = err != nil
}
