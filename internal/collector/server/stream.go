package server

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"

	"go.opentelemetry.io/collector/pdata/plog"

	"github.com/agentaudit/agentaudit/internal/collector/admission"
	"github.com/agentaudit/agentaudit/internal/format"
	"github.com/agentaudit/agentaudit/internal/format/entryid"
	"github.com/agentaudit/agentaudit/internal/pipeline"
)

const (
	// The batch limits bound the latency of a hook that is queued behind a batch.
	maxBatchInputs = 128
	maxBatchSize   = 512 << 10
	// maxProblems is how many unreadable inputs a Summary describes.
	maxProblems = 20
)

// HeaderIDSalt distinguishes an imported file from others that start with the same inputs.
const HeaderIDSalt = "Agentaudit-Id-Salt"

// IsBatchFull reports whether a batch of this many inputs and bytes should be committed.
func IsBatchFull(inputs, bytes int) bool { return inputs >= maxBatchInputs || bytes >= maxBatchSize }

// A Summary reports how much of a stream was committed.
type Summary struct {
	Inputs     int `json:"inputs"`
	Unreadable int `json:"unreadable"`
	// Warnings counts the inputs that were recorded without their own time.
	Warnings int       `json:"warnings,omitempty"`
	Problems []Problem `json:"problems,omitempty"`
	// Error is the reason why the rest was not committed.
	Error string `json:"error,omitempty"`
}

// A Problem is an input that was recorded as unreadable, or with a warning.
type Problem struct {
	Line  int    `json:"line"`
	Cause string `json:"cause"`
}

// Stream commits a request's inputs in ordered batches. Each id hashes the stream up to its input, so a stream
// that is sent again has the same ids.
func (p *Pipeline) Stream(w http.ResponseWriter, r *http.Request, origin pipeline.Origin, f *format.Format, state *format.State) (summary Summary, err error) {
	defer func() {
		if err != nil {
			summary.Error = err.Error()
		}
	}()
	isImport := origin.Mode == pipeline.Imported
	body, err := admission.NewStreamReader(w, r, !isImport)
	if err != nil {
		return summary, err
	}
	defer body.Close()

	ctx := r.Context()
	var prepare PrepareFunc
	if isImport {
		ctx = pipeline.WithImportState(ctx)
		if salt := r.Header.Get(HeaderIDSalt); salt != "" {
			prepare = func(ctx context.Context, logs plog.Logs, _ *format.Result) context.Context {
				entryid.SaltUntimedIDs(logs, salt)
				return ctx
			}
		}
	}
	committer := p.NewOrderedCommitter(ctx, origin, prepare)
	err = sendBatches(committer, format.Batch{Format: f, State: state}, body, &summary)
	err = cmp.Or(committer.Wait(), err)
	return summary, err
}

// sendBatches splits body into copies of batch, and adds each to summary once it is committed.
func sendBatches(committer *OrderedCommitter, batch format.Batch, body *admission.StreamReader, summary *Summary) error {
	var lineNumbers []int
	size, seed := 0, []byte(batch.Format.Name)
	flush := func() error {
		if len(lineNumbers) == 0 && !batch.Final {
			return nil
		}
		sentLines := lineNumbers
		err := committer.Send(batch, func(result format.Result) { summary.addResult(sentLines, result) })
		if err == nil && body.HoldsLargeLease() {
			err = committer.Wait() // The batch holds memory that other requests wait for.
		}
		batch.Inputs, lineNumbers, size = nil, nil, 0
		body.EndBatch()
		return err
	}
	for frame, err := range batch.Format.Frame(body) {
		if err != nil {
			return cmp.Or(flush(), fmt.Errorf("reading the request: %w", err))
		}
		var input format.RawInput
		input, seed = format.NewHashedInput(frame, seed)
		batch.Inputs, lineNumbers, size = append(batch.Inputs, input), append(lineNumbers, frame.Line), size+len(frame.Text)
		if IsBatchFull(len(lineNumbers), size) || body.HoldsLargeLease() {
			if err := flush(); err != nil {
				return err
			}
		}
	}
	batch.Final = committer.origin.Mode == pipeline.Imported && batch.Format.Finish != nil
	return flush()
}

func (s *Summary) addResult(lineNumbers []int, result format.Result) {
	s.Inputs += len(lineNumbers)
	s.Unreadable += len(result.Unreadable)
	s.Warnings += len(result.Warnings)
	for _, problem := range slices.Concat(result.Unreadable, result.Warnings) {
		if len(s.Problems) < maxProblems {
			s.Problems = append(s.Problems, Problem{lineNumbers[problem.Index], problem.Cause.Error()})
		}
	}
}
