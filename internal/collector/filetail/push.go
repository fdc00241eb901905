package filetail

import (
	"encoding/json"
	"net/http"
	"strings"
	"time"

	"github.com/agentaudit/agentaudit/internal/collector/server"
	"github.com/agentaudit/agentaudit/internal/format"
	"github.com/agentaudit/agentaudit/internal/format/registry"
	"github.com/agentaudit/agentaudit/internal/pipeline"
	"github.com/agentaudit/agentaudit/internal/schema"
)

// Path is followed by a format's name.
const Path = "/v1/logs/"

// handlePush responds with 200 once every entry is committed. An unreadable entry is recorded as such, since a
// rejection would make the sender repeat or drop its whole batch.
func (f *Feed) handlePush(w http.ResponseWriter, r *http.Request, origin pipeline.Origin) {
	name, ok := strings.CutPrefix(r.URL.Path, Path)
	if !ok {
		http.Error(w, "send logs to "+Path+"FORMAT", http.StatusNotFound)
		return
	}
	inputFormat, err := registry.Lookup(strings.TrimSuffix(name, "/"), f.kind)
	if err != nil {
		http.Error(w, err.Error(), http.StatusNotFound)
		return
	}
	if r.Method != http.MethodPost && r.Method != http.MethodPut && r.Method != http.MethodPatch {
		w.Header().Set("Allow", "POST, PUT, PATCH")
		http.Error(w, "send logs with POST", http.StatusMethodNotAllowed)
		return
	}
	origin.Kinds = []schema.Kind{f.kind}
	summary, err := f.pipeline.Stream(w, r, origin, inputFormat, f.NewBatch(inputFormat, origin.Transport, origin.Sender).State)
	if err != nil {
		f.set.Logger.Warn("Rejected a push of " + inputFormat.Name + " logs, which are lost unless they are sent again: " + err.Error())
		if strings.HasPrefix(r.UserAgent(), "litellm/") {
			f.recordLoss(origin, inputFormat.Name)
		}
		server.RejectPush(w, err)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(summary) // The logs are committed even if the sender has disconnected.
}

// recordLoss commits a gap for LiteLLM, whose older releases drop a rejected batch. One gap covers all rejections
// until it is committed.
func (f *Feed) recordLoss(origin pipeline.Origin, source string) {
	if !f.isGapPending.CompareAndSwap(false, true) {
		return
	}
	batch := format.NewGapBatch(source, "push_refused", 0)
	batch.Occurred = time.Now()
	f.workers.Go(func() {
		defer f.isGapPending.Store(false)
		_ = f.CommitWithRetry(f.runContext, origin, batch) // It fails only at shutdown, and the loss has been logged.
	})
}
