package format

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"

	"go.opentelemetry.io/collector/pdata/plog"

	"github.com/agentaudit/agentaudit/internal/format/claims"
	"github.com/agentaudit/agentaudit/internal/format/framing"
	"github.com/agentaudit/agentaudit/internal/record"
	"github.com/agentaudit/agentaudit/internal/record/jsonvalue"
)

// A Result is what decoding yields besides the records.
type Result struct {
	// Unreadable lists the inputs that were recorded as unreadable, and Warnings
	// those that were recorded without their own time.
	Unreadable, Warnings []Problem
	// Reply and Call are those of the last input's Output.
	Reply []byte
	Call  Call
}

// FirstWarning returns the cause of the first warning, or nil.
func (r *Result) FirstWarning() error {
	if len(r.Warnings) == 0 {
		return nil
	}
	return r.Warnings[0].Cause
}

// A Problem is an error in the input at Index of a batch.
type Problem struct {
	Index int
	Cause error
}

// Decode converts a batch to records. The claims processor normalizes them.
func Decode(batch Batch) (plog.Logs, Result) {
	logs, list := record.NewBatch()
	list.EnsureCapacity(2 * len(batch.Inputs))
	d := NewDecoder(batch, list)
	for _, raw := range batch.Inputs {
		if raw.Rejection != nil {
			d.AddUnreadable(batch.Format, raw)
		} else {
			d.DecodeInput(batch.Format, &Input{Text: raw.Text}, raw.ID)
		}
	}
	if batch.Final && batch.Format.Finish != nil {
		out := d.newOutput()
		batch.Format.Finish(d.batch.State, &out)
		d.appendRecords(batch.Format, &out, "")
	}
	return logs, d.Result
}

// A Decoder decodes inputs one at a time, for callers whose inputs differ in format.
type Decoder struct {
	Result
	batch            Batch
	records, scratch plog.LogRecordSlice
	inputIndex       int
}

// NewDecoder returns a decoder that appends to records. It ignores batch.Format and batch.Inputs.
func NewDecoder(batch Batch, records plog.LogRecordSlice) *Decoder {
	if batch.State == nil {
		batch.State = new(State)
	}
	return &Decoder{batch: batch, records: records, scratch: plog.NewLogRecordSlice()}
}

// DecodeInput appends the records of one input, or else an unreadable record.
func (d *Decoder) DecodeInput(f *Format, in *Input, id string) {
	out := d.newOutput()
	if err := d.mapInput(f, in, &out); err != nil {
		text := in.Text
		if text == "" && !errors.Is(err, jsonvalue.ErrTooDeep) {
			text = in.Body.Or(in.Attributes).Text()
		}
		sum := sha256.Sum256(jsonvalue.Bytes(text))
		rejection := framing.Rejection{Cause: err, Size: int64(len(text)), Sum: sum[:]}
		d.AddUnreadable(f, RawInput{framing.Frame{Text: in.Text, Rejection: &rejection}, id})
		return
	}
	if out.TimeError != nil {
		for _, r := range out.List.All() {
			r.Attributes().PutStr("agentaudit.invalid_time", out.TimeError.Text)
		}
		d.Warnings = append(d.Warnings, Problem{d.inputIndex, out.TimeError})
	}
	d.appendRecords(f, &out, id)
}

func (d *Decoder) newOutput() Output {
	d.scratch.RemoveIf(func(plog.LogRecord) bool { return true })
	return Output{List: d.scratch}
}

// mapInput parses the input, calls f.Map, and checks the resulting events.
func (d *Decoder) mapInput(f *Format, in *Input, out *Output) (err error) {
	// A panic on one input must not affect the other inputs or the collector.
	defer func() {
		if recover() != nil {
			err = fmt.Errorf("the %s decoder panicked, which is a bug in agentaudit", f.Name)
		}
	}()
	in.Index, in.Event, in.Fields, in.State = d.inputIndex, d.batch.Event, d.batch.Fields, d.batch.State
	if !f.Text && !in.Body.IsSet() && in.Attributes.Len() == 0 {
		if in.Body, err = jsonvalue.Parse(in.Text); err != nil {
			return err
		}
		if !in.Body.IsObject() {
			return errors.New("JSON, but not an object")
		}
	}
	if err := f.Map(in, out); err != nil {
		return err
	}
	for _, r := range out.List.All() {
		if err := claims.CheckEvent(r.EventName(), d.batch.Kinds); err != nil {
			return err
		}
	}
	return nil
}

// appendRecords sets the fields that the records of one input share, and moves them to d.records.
func (d *Decoder) appendRecords(f *Format, out *Output, id string) {
	d.inputIndex++
	d.Reply, d.Call = out.Reply, out.Call
	if id = cmp.Or(out.ID, id); id == "" {
		id = record.NewID()
	}
	for i, logRecord := range out.List.All() {
		r := record.Record{LogRecord: logRecord}
		r.Attributes().PutStr(record.ID, id)
		r.Attributes().PutStr(record.Source, cmp.Or(out.Source, f.Name))
		if i > 0 {
			r.Attributes().PutBool(record.Derived, true)
		}
		if r.Timestamp() == 0 {
			r.SetOccurred(d.batch.Occurred)
		}
	}
	out.List.MoveAndAppendTo(d.records)
}
