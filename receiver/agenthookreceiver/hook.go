package agenthookreceiver

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"go.opentelemetry.io/collector/pdata/plog"

	"github.com/agentaudit/agentaudit/internal/collector/clientauth"
	"github.com/agentaudit/agentaudit/internal/collector/hookresponse"
	"github.com/agentaudit/agentaudit/internal/collector/server"
	"github.com/agentaudit/agentaudit/internal/format"
	"github.com/agentaudit/agentaudit/internal/format/registry"
	"github.com/agentaudit/agentaudit/internal/hook/catalog"
	"github.com/agentaudit/agentaudit/internal/hook/protocol"
	"github.com/agentaudit/agentaudit/internal/pipeline"
	"github.com/agentaudit/agentaudit/internal/record"
	"github.com/agentaudit/agentaudit/internal/schema"
)

func (h *hookReceiver) handleHook(w http.ResponseWriter, r *http.Request, origin pipeline.Origin, path string) {
	agent, event, _ := strings.Cut(path, "/")
	agentFormat, err := registry.Lookup(agent, schema.Agent)
	if err != nil {
		http.Error(w, err.Error(), http.StatusNotFound)
		return
	}
	frame, release, err := readPayload(w, r)
	if err != nil {
		server.WriteError(w, err)
		return
	}
	defer release()
	h.commitAndRespond(w, r, origin, format.Batch{
		Format: agentFormat, Inputs: []format.RawInput{{Frame: frame}}, Event: event, Summarize: true,
		State: h.streams.Get(clientauth.StreamKey(r.Context(), origin.Sender)),
	})
}

// commitAndRespond commits a batch of one input. The response is written only after the commit.
func (h *hookReceiver) commitAndRespond(w http.ResponseWriter, r *http.Request, origin pipeline.Origin, batch format.Batch) {
	origin.Kinds = hookKinds
	if err := readHeaders(r.Header, &origin, &batch); err != nil {
		http.Error(w, err.Error(), http.StatusUnprocessableEntity)
		return
	}
	var request *pipeline.DecisionRequest
	result, err := h.pipeline.Commit(r.Context(), origin, batch, func(ctx context.Context, logs plog.Logs, result *format.Result) context.Context {
		if origin.Mode == pipeline.Delayed || len(result.Unreadable) > 0 {
			recordFallback(logs, r.Header, origin.Mode, result.Call.Event)
			return ctx
		}
		request = hookresponse.NewDecisionRequest(&result.Call)
		return pipeline.WithDecisionRequest(ctx, request)
	})
	if err != nil {
		server.WriteError(w, err)
		return
	}
	if len(result.Unreadable) > 0 {
		status := http.StatusBadRequest
		if batch.Inputs[0].Rejection != nil {
			status = http.StatusRequestEntityTooLarge
		}
		http.Error(w, protocol.UnreadablePrefix+result.Unreadable[0].Cause.Error(), status)
		return
	}
	var decision pipeline.Decision
	if request != nil {
		var guardedEvents []string
		if decision, guardedEvents = request.Result(); len(guardedEvents) > 0 {
			w.Header().Set(protocol.HeaderGuarded, strings.Join(guardedEvents, " "))
		}
	}
	response := hookresponse.RenderDecision(&result, decision)
	w.Header().Set("Content-Type", "application/json")
	// The hook program does not decode chunked responses.
	w.Header().Set("Content-Length", strconv.Itoa(len(response)))
	_, _ = w.Write(response) // The caller may have disconnected.
}

// readHeaders completes origin and batch from the hook program's headers.
func readHeaders(header http.Header, origin *pipeline.Origin, batch *format.Batch) (err error) {
	id := header.Get(protocol.HeaderID)
	if id != "" && !protocol.ValidName(id) {
		return errors.New(protocol.HeaderID + " must be at most 64 letters, digits, _ or -")
	}
	batch.Inputs[0].ID = id
	if origin.Transport != "unix" {
		origin.Host, origin.User = header.Get(protocol.HeaderHost), header.Get(protocol.HeaderUser)
	}
	if delayed := header.Get(protocol.HeaderDelayed); delayed != "" {
		if batch.Occurred, err = time.Parse(time.RFC3339Nano, delayed); err != nil {
			return fmt.Errorf("%s must be an RFC 3339 time", protocol.HeaderDelayed)
		}
		origin.Mode = pipeline.Delayed
		if origin.Peer != nil {
			// The process that drains the spool is not the agent's.
			origin.Peer = &pipeline.Peer{UID: origin.Peer.UID}
		}
	}
	return nil
}

// recordFallback records the hook program's own response, which the agent gets if the
// call was spooled or its payload is unreadable. event is nil if it is unknown.
func recordFallback(logs plog.Logs, header http.Header, mode pipeline.Mode, event *catalog.Event) {
	isDenied := header.Get(protocol.HeaderDenied) == "1"
	if !isDenied && header.Get(protocol.HeaderWithheld) != "1" {
		return
	}
	reason := "the collector could not read the payload"
	if mode == pipeline.Delayed {
		reason = "the hook could not reach the collector"
	}
	for r := range record.All(logs) {
		decision := r.Object(record.Decision)
		switch {
		case isDenied:
			decision.PutStr("action", "deny")
		case event != nil && event.Responses.Withhold == "":
			// The sender's hook program may be older than this collector's catalog.
			decision.PutStr("action", "none")
			decision.PutStr("wanted", "withhold")
			decision.PutStr("cause", "unsupported")
		default:
			decision.PutStr("action", "withhold")
		}
		decision.PutBool("asserted", true)
		decision.PutStr("rule", "fail-closed")
		decision.PutStr("reason", reason)
	}
}
