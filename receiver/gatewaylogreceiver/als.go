package gatewaylogreceiver

import (
	"context"
	"crypto/sha256"
	"errors"
	"io"

	logdata "github.com/envoyproxy/go-control-plane/envoy/data/accesslog/v3"
	als "github.com/envoyproxy/go-control-plane/envoy/service/accesslog/v3"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/component/componentstatus"
	"go.opentelemetry.io/collector/config/configgrpc"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/agentaudit/agentaudit/internal/collector/clientauth"
	"github.com/agentaudit/agentaudit/internal/collector/server"
	"github.com/agentaudit/agentaudit/internal/format"
	"github.com/agentaudit/agentaudit/internal/format/framing"
	"github.com/agentaudit/agentaudit/internal/format/gateway/envoy"
	"github.com/agentaudit/agentaudit/internal/pipeline"
)

// accessLogService receives Envoy's streams. The protocol has no acknowledgement and Envoy never resends, so a
// rejected batch is retried here.
type accessLogService struct {
	*gatewayReceiver
	server        *grpc.Server
	authenticator string
	// runContext outlives a stream, so that received entries are committed after Envoy disconnects.
	runContext context.Context
	cancel     context.CancelFunc
}

func (g *gatewayReceiver) listenALS(ctx context.Context, host component.Host) (*accessLogService, error) {
	cfg := g.EnvoyALS.Get()
	server, err := cfg.ToServer(ctx, host.GetExtensions(), g.settings.TelemetrySettings, configgrpc.WithGrpcServerOption(grpc.WaitForHandlers(true)))
	if err != nil {
		return nil, err
	}
	listener, err := cfg.NetAddr.Listen(ctx)
	if err != nil {
		return nil, err
	}
	s := &accessLogService{gatewayReceiver: g, server: server}
	s.runContext, s.cancel = context.WithCancel(context.Background())
	if cfg.Auth.HasValue() {
		s.authenticator = cfg.Auth.Get().AuthenticatorID.String()
	}
	als.RegisterAccessLogServiceServer(server, s)
	go func() {
		if err := server.Serve(listener); err != nil && !errors.Is(err, grpc.ErrServerStopped) {
			componentstatus.ReportStatus(host, componentstatus.NewFatalErrorEvent(err))
		}
	}()
	return s, nil
}

// stop closes the streams, which Envoy never ends.
func (s *accessLogService) stop() {
	s.cancel()
	s.server.Stop()
}

// StreamAccessLogs implements the service.
func (s *accessLogService) StreamAccessLogs(stream als.AccessLogService_StreamAccessLogsServer) error {
	origin := pipeline.Origin{Transport: "grpc", Sender: clientauth.SenderName(stream.Context(), clientauth.GRPCConnection(stream.Context()), s.authenticator)}
	batch := s.feed.NewBatch(&envoy.Format, origin.Transport, origin.Sender)
	for {
		message, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return stream.SendAndClose(&als.StreamAccessLogsResponse{})
		} else if err != nil {
			return err
		}
		// Only a stream's first message has the node id.
		if node := message.GetIdentifier().GetNode().GetId(); node != "" {
			origin.Host = node
		}
		if err := errors.Join(commitEntries(s, origin, batch, message.GetHttpLogs().GetLogEntry()), commitEntries(s, origin, batch, message.GetTcpLogs().GetLogEntry())); err != nil {
			return err
		}
	}
}

type logEntry interface {
	proto.Message
	GetCommonProperties() *logdata.AccessLogCommon
}

func commitEntries[E logEntry](s *accessLogService, origin pipeline.Origin, batch format.Batch, entries []E) error {
	size := 0
	for i, entry := range entries {
		frame := encodeEntry(entry)
		batch.Inputs = append(batch.Inputs, format.RawInput{Frame: frame})
		if size += len(frame.Text); server.IsBatchFull(len(batch.Inputs), size) || i == len(entries)-1 {
			if err := s.feed.CommitWithRetry(s.runContext, origin, batch); err != nil {
				return err
			}
			batch.Inputs, size = nil, 0
		}
	}
	return nil
}

var errNoJSON = errors.New("an access log entry with a time or a value that protojson cannot encode")

// encodeEntry converts an entry to its JSON file format, so that one decoder reads both.
func encodeEntry(entry logEntry) framing.Frame {
	// These hold types that only Envoy knows.
	if common := entry.GetCommonProperties(); common != nil {
		common.FilterStateObjects = nil
		if common.Metadata != nil {
			common.Metadata.TypedFilterMetadata = nil
		}
	}
	text, err := protojson.Marshal(entry)
	if err != nil {
		wire, _ := proto.Marshal(entry) // It has just been decoded.
		return newRejectedFrame(errNoJSON, wire)
	}
	if len(text) > framing.MaxSize {
		return newRejectedFrame(framing.ErrTooLarge, text)
	}
	return framing.Frame{Text: string(text)}
}

func newRejectedFrame(cause error, entry []byte) framing.Frame {
	sum := sha256.Sum256(entry)
	return framing.Frame{Rejection: &framing.Rejection{Cause: cause, Size: int64(len(entry)), Sum: sum[:]}}
}
