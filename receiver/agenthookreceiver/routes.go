package agenthookreceiver

import (
	"encoding/json"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/agentaudit/agentaudit/internal/collector/server"
	"github.com/agentaudit/agentaudit/internal/format"
	"github.com/agentaudit/agentaudit/internal/format/registry"
	"github.com/agentaudit/agentaudit/internal/hook/protocol"
	"github.com/agentaudit/agentaudit/internal/pipeline"
	"github.com/agentaudit/agentaudit/internal/platform/version"
	"github.com/agentaudit/agentaudit/internal/schema"
)

// An agent may not report gateway or host events, which would corroborate its own.
var hookKinds = []schema.Kind{schema.Agent, schema.Auth}

func (h *hookReceiver) route(w http.ResponseWriter, r *http.Request, origin pipeline.Origin) {
	switch path := r.URL.Path; {
	case path == protocol.PathStatus:
		writeJSON(w, http.StatusOK, protocol.Status{Version: version.Version, Shared: h.Socket.Shared, PID: os.Getpid()})
	case r.Method != http.MethodPost:
		http.Error(w, "use POST", http.StatusMethodNotAllowed)
	case isPastDeadline(r):
		http.Error(w, "the call's deadline has passed", http.StatusRequestTimeout)
	case strings.HasPrefix(path, protocol.PathHooks):
		h.handleHook(w, r, origin, path[len(protocol.PathHooks):])
	case strings.HasPrefix(path, protocol.PathImport):
		h.handleImport(w, r, origin, path[len(protocol.PathImport):])
	case path == protocol.PathGap:
		h.handleGap(w, r, origin)
	default:
		http.Error(w, "no such path: hooks go to "+protocol.PathHooks+"AGENT", http.StatusNotFound)
	}
}

// isPastDeadline reports whether the hook program has already sent its fallback response. A record would then show
// a decision that the agent never got; the correct record comes from the spool.
func isPastDeadline(r *http.Request) bool {
	deadline, err := strconv.ParseInt(r.Header.Get(protocol.HeaderDeadline), 10, 64)
	return err == nil && time.Now().UnixNano() > deadline
}

func (h *hookReceiver) handleImport(w http.ResponseWriter, r *http.Request, origin pipeline.Origin, formatName string) {
	if !h.isOwner(origin) {
		writeJSON(w, http.StatusForbidden, server.Summary{Error: "only the collector's own user or root may import, on its socket"})
		return
	}
	inputFormat, err := registry.Lookup(formatName)
	if err != nil {
		writeJSON(w, http.StatusNotFound, server.Summary{Error: err.Error()})
		return
	}
	origin.Kinds, origin.Mode = pipeline.ImportKinds, pipeline.Imported
	summary, err := h.pipeline.Stream(w, r, origin, inputFormat, new(format.State))
	writeJSON(w, server.StatusCode(err), summary)
}

func (h *hookReceiver) isOwner(origin pipeline.Origin) bool {
	if origin.Peer == nil {
		// Without peer credentials, the socket's permissions identify the owner.
		return origin.Transport == "unix" && !h.Socket.Shared
	}
	return origin.Peer.UID == "0" || origin.Peer.UID == strconv.Itoa(os.Geteuid())
}

// handleGap records the one collector event that a hook can cause.
func (h *hookReceiver) handleGap(w http.ResponseWriter, r *http.Request, origin pipeline.Origin) {
	count, cause, _ := strings.Cut(r.Header.Get(protocol.HeaderLost), " ")
	// A sender's own text must not be stored as the collector's.
	if !slices.Contains(protocol.LostCauses, cause) {
		cause = "hook_unknown"
	}
	lostCount, _ := strconv.ParseInt(count, 10, 64) // Zero means unknown.
	h.commitAndRespond(w, r, origin, format.NewGapBatch("agentaudit-hook", cause, lostCount))
}

func writeJSON(w http.ResponseWriter, status int, v any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(v) // The caller may have disconnected.
}
