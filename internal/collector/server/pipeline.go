package server

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/receiver"
	"go.opentelemetry.io/collector/receiver/receiverhelper"

	"github.com/agentaudit/agentaudit/internal/collector/admission"
	"github.com/agentaudit/agentaudit/internal/format"
	"github.com/agentaudit/agentaudit/internal/format/entryid"
	"github.com/agentaudit/agentaudit/internal/pipeline"
	"github.com/agentaudit/agentaudit/internal/schema"
)

// ErrNotCommitted wraps the error of a batch that the pipeline rejected. The batch may be sent again.
var ErrNotCommitted = errors.New("not recorded")

// A Pipeline decodes a receiver's inputs, and passes the records to its next consumer.
type Pipeline struct {
	// Fields is claims::fields. A receiver that decodes gateway formats sets it before its first commit.
	Fields map[string]string

	receiverName string
	next         consumer.Logs
	report       *receiverhelper.ObsReport
}

// NewPipeline returns the pipeline of the receiver with these settings.
func NewPipeline(set receiver.Settings, next consumer.Logs) (*Pipeline, error) {
	report, err := receiverhelper.NewObsReport(receiverhelper.ObsReportSettings{ReceiverID: set.ID, ReceiverCreateSettings: set})
	return &Pipeline{receiverName: set.ID.String(), next: next, report: report}, err
}

// A PrepareFunc is called between decoding and the next consumer. It may change the
// records, and returns the consumer's context.
type PrepareFunc func(ctx context.Context, logs plog.Logs, result *format.Result) context.Context

// Commit decodes batch, and returns a nil error once its records are on disk. prepare may be nil.
func (p *Pipeline) Commit(ctx context.Context, origin pipeline.Origin, batch format.Batch, prepare PrepareFunc) (format.Result, error) {
	release, err := admission.ReserveParsed(ctx, batch.Inputs)
	if err != nil {
		return format.Result{}, err
	}
	defer release()
	return p.commitReserved(ctx, origin, batch, prepare)
}

// commitReserved is Commit for a caller that has reserved the memory for parsing.
func (p *Pipeline) commitReserved(ctx context.Context, origin pipeline.Origin, batch format.Batch, prepare PrepareFunc) (format.Result, error) {
	origin.Receiver, batch.Kinds, batch.Fields = p.receiverName, origin.Kinds, p.Fields
	// Gateway formats keep no state between inputs.
	if batch.Format.Kind != schema.Gateway {
		pipeline.GetOrder(ctx).EnterStage(pipeline.Decoding)
	}
	batch.Format = entryid.WrapFormat(batch.Format, origin.Mode == pipeline.Imported, entryid.HashText)
	logs, result := format.Decode(batch)
	origin.DecodeWarning = result.FirstWarning()

	// A complete input is committed even if its sender disconnects.
	ctx = p.report.StartLogsOp(pipeline.WithOrigin(context.WithoutCancel(ctx), origin))
	if prepare != nil {
		ctx = prepare(ctx, logs, &result)
	}
	err := p.next.ConsumeLogs(ctx, logs)
	p.report.EndLogsOp(ctx, batch.Format.Name, len(batch.Inputs), err)
	if err != nil {
		return result, fmt.Errorf("%w: %w", ErrNotCommitted, err)
	}
	return result, nil
}

// StatusCode returns the HTTP status for an error of this package.
func StatusCode(err error) int {
	switch {
	case err == nil:
		return http.StatusOK
	case errors.Is(err, admission.ErrBusy):
		return http.StatusTooManyRequests
	case errors.Is(err, ErrNotCommitted):
		return http.StatusServiceUnavailable
	case admission.IsCorrupt(err):
		return http.StatusUnprocessableEntity
	}
	// The body was incomplete, which a retry may fix.
	return http.StatusRequestTimeout
}

// WriteError responds to a request that was not recorded.
func WriteError(w http.ResponseWriter, err error) { writeRetryResponse(w, err, StatusCode(err)) }

// RejectPush is WriteError for a log sender. Every temporary failure is a 503, because LiteLLM drops a batch after
// any 4xx.
func RejectPush(w http.ResponseWriter, err error) {
	if admission.IsCorrupt(err) {
		WriteError(w, err)
	} else {
		writeRetryResponse(w, err, http.StatusServiceUnavailable)
	}
}

func writeRetryResponse(w http.ResponseWriter, err error, status int) {
	w.Header().Set("Retry-After", "1")
	http.Error(w, err.Error(), status)
}
