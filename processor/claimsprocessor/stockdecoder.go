package claimsprocessor

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"github.com/zeebo/xxh3"
	"go.opentelemetry.io/collector/client"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/plog"
	"google.golang.org/grpc/peer"

	"github.com/agentaudit/agentaudit/internal/collector/clientauth"
	"github.com/agentaudit/agentaudit/internal/collector/server"
	"github.com/agentaudit/agentaudit/internal/format"
	"github.com/agentaudit/agentaudit/internal/format/entryid"
	"github.com/agentaudit/agentaudit/internal/format/framing"
	"github.com/agentaudit/agentaudit/internal/format/registry"
	"github.com/agentaudit/agentaudit/internal/pipeline"
	"github.com/agentaudit/agentaudit/internal/record"
	"github.com/agentaudit/agentaudit/internal/record/jsonvalue"
	"github.com/agentaudit/agentaudit/internal/schema"
)

// formatAttribute lets a log record or its resource name its format.
const formatAttribute = "agentaudit.format"

var errNoFormat = errors.New("a log record in no known format: set the attribute " + formatAttribute + ", or the claims processor's format")

// A stockDecoder decodes the log records of stock receivers. Their senders control every byte, so they are only
// inputs from which new records are built.
type stockDecoder struct {
	*Config
	kinds   []schema.Kind
	streams server.Streams
}

func newStockDecoder(cfg *Config) *stockDecoder {
	s := &stockDecoder{Config: cfg, kinds: cfg.Kinds}
	if slices.Contains(s.kinds, schema.Agent) {
		s.kinds = append(slices.Clone(s.kinds), schema.Auth)
	}
	return s
}

func (s *stockDecoder) getOrigin(ctx context.Context) pipeline.Origin {
	origin := pipeline.Origin{Receiver: "otlp", Kinds: s.kinds}
	if _, ok := peer.FromContext(ctx); ok {
		origin.Transport = "grpc"
	} else if client.FromContext(ctx).Addr != nil {
		origin.Transport = "http"
	} else {
		origin.Receiver = "stock"
	}
	origin.Sender = clientauth.SenderName(ctx, clientauth.GRPCConnection(ctx), s.Senders[origin.Transport])
	return origin
}

func (s *stockDecoder) decodeLogs(ctx context.Context, origin *pipeline.Origin, inputs plog.Logs) (plog.Logs, format.Result) {
	logs, list := record.NewBatch()
	state := s.streams.Get(clientauth.StreamKey(ctx, origin.Sender))
	decoder := format.NewDecoder(format.Batch{Kinds: s.kinds, Fields: s.Fields, State: state}, list)
	var text []byte
	index := 0
	for _, rl := range inputs.ResourceLogs().All() {
		resource := moveToValue(rl.Resource().Attributes())
		var resourceHash uint64
		if !jsonvalue.ExceedsDepth(resource, jsonvalue.MaxDepth) {
			resourceHash = xxh3.Hash(jsonvalue.Append(text[:0], resource.Raw()))
		}
		for _, sl := range rl.ScopeLogs().All() {
			for _, lr := range sl.LogRecords().All() {
				in := format.Input{Attributes: moveToValue(lr.Attributes()), Resource: resource, Scope: sl.Scope().Name(), Fields: s.Fields}
				if t := cmp.Or(lr.Timestamp(), lr.ObservedTimestamp()); t != 0 {
					in.Time = t.AsTime()
				}
				if body := jsonvalue.Of(lr.Body()); body.IsString() {
					in.Text = body.Str()
				} else {
					in.Body = body
				}
				// An export that is sent again keeps its ids.
				text = fmt.Appendf(text[:0], "%d %d %d ", index, in.Time.UnixNano(), resourceHash)
				index++
				head := len(text)
				tooDeep := jsonvalue.ExceedsDepth(in.Body, jsonvalue.MaxDepth) || jsonvalue.ExceedsDepth(in.Attributes, jsonvalue.MaxDepth)
				if !tooDeep {
					text = jsonvalue.Append(jsonvalue.Append(text, lr.Body()), in.Attributes.Raw())
				}
				sum := sha256.Sum256(text)
				id := record.Unkeyed + string(sum[:])

				f, err := s.selectFormat(&in, lr.EventName())
				if tooDeep {
					err = jsonvalue.ErrTooDeep
				} else if len(text)-head > framing.MaxSize {
					err = framing.ErrTooLarge
				}
				if err != nil {
					rejection := framing.Rejection{Cause: err, Size: int64(len(text) - head), Sum: sum[:]}
					decoder.AddUnreadable(f, format.RawInput{Frame: framing.Frame{Rejection: &rejection}, ID: id})
					continue
				}
				hashEntry := func(*format.Input) xxh3.Uint128 { return xxh3.Hash128Seed(text[head:], resourceHash) }
				decoder.DecodeInput(entryid.WrapFormat(f, false, hashEntry), &in, id)
			}
		}
	}
	return logs, decoder.Result
}

// unknownFormat is the source of records in no known format.
var unknownFormat = &format.Format{Name: "otlp"}

func (s *stockDecoder) selectFormat(in *format.Input, event string) (*format.Format, error) {
	name := in.Attributes.Get(formatAttribute).Or(in.Resource.Get(formatAttribute)).Str()
	if name == "" && schema.Lookup(event) != nil {
		// A record in our own shape: the event's name, and the claims as its body.
		wrapped := jsonvalue.Map{Map: pcommon.NewMap()}
		wrapped.PutStr("event", event)
		wrapped.Set("what", in.Body)
		name, in.Body = "draft", moveToValue(wrapped.Map)
	}
	if name == "" {
		for _, f := range registry.All {
			if f.Detect != nil && f.Detect(in) {
				name = f.Name
				break
			}
		}
	}
	name = cmp.Or(name, s.Format)
	f, err := registry.Lookup(name)
	if err != nil {
		return unknownFormat, errNoFormat
	}
	// A format of another kind must not run, or a sender could forge that source's name and gaps.
	if _, err := registry.Lookup(name, s.Kinds...); err != nil {
		return unknownFormat, fmt.Errorf("this sender may not report %s events: the format is %s, and the claims processor's kinds are %v", f.Kind, f.Name, s.Kinds)
	}
	if f.Detect == nil {
		// The format decodes only payloads, which are in the body.
		in.Attributes = jsonvalue.Value{}
	}
	return f, nil
}

func moveToValue(m pcommon.Map) jsonvalue.Value {
	v := pcommon.NewValueMap()
	m.MoveTo(v.Map())
	return jsonvalue.Of(v)
}
