package format

import (
	"crypto/sha256"
	"time"

	"github.com/zeebo/xxh3"
	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/agentaudit/agentaudit/internal/format/framing"
	"github.com/agentaudit/agentaudit/internal/record"
	"github.com/agentaudit/agentaudit/internal/schema"
)

// A Batch is undecoded inputs in one format. Decoding does not change it, so it can be retried.
type Batch struct {
	Format *Format
	Inputs []RawInput
	// Kinds are the event kinds that the sender may report. Any other makes an input unreadable.
	Kinds []schema.Kind
	// Event, Fields and State are copied to each Input. State may be nil.
	Event  string
	Fields map[string]string
	State  *State
	// Occurred is the time of records whose input has none.
	Occurred time.Time
	// Summarize is set for hook payloads: an unreadable one keeps the claims that can be recovered.
	Summarize bool
	// Final is set on the last batch of an imported file, to call Format.Finish.
	Final bool
}

// Size returns the total length of the inputs' texts.
func (b *Batch) Size() (size int) {
	for i := range b.Inputs {
		size += len(b.Inputs[i].Text)
	}
	return size
}

// A RawInput is one framed input.
type RawInput struct {
	framing.Frame
	// ID is the id of its records. If it is empty, they get a random one.
	ID string
}

// NewHashedInput returns an input with an id that is the same when it is sent again.
// seed distinguishes equal inputs: an offset, or the sum returned for the previous input.
func NewHashedInput(frame framing.Frame, seed []byte) (input RawInput, sum []byte) {
	// An id is not evidence, so a non-cryptographic hash is enough for the text.
	textHash := xxh3.HashString128(frame.Text).Bytes()
	data := append(append(make([]byte, 0, 128), seed...), textHash[:]...)
	if rejection := frame.Rejection; rejection != nil {
		// Stored ids depend on this encoding.
		members := pcommon.NewValueMap()
		members.Map().PutStr("cause", rejection.Cause.Error())
		members.Map().PutInt("size", rejection.Size)
		members.Map().PutEmptyBytes("digest").FromRaw(rejection.Sum)
		data = append(data, members.AsString()...)
	}
	hash := sha256.Sum256(data)
	return RawInput{frame, record.Unkeyed + string(hash[:])}, hash[:]
}

// NewGapBatch returns a batch that decodes to one collector.gap record of this source.
// A lostCount of zero means unknown.
func NewGapBatch(source, cause string, lostCount int64) Batch {
	return Batch{Inputs: make([]RawInput, 1), Format: &Format{Name: source, Text: true, Map: func(_ *Input, out *Output) error {
		out.AddGap(cause, lostCount)
		return nil
	}}}
}
