package claimsprocessor

import (
	"context"
	"errors"
	"strings"

	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/consumer/consumererror"
	"go.opentelemetry.io/collector/pdata/plog"
	"go.uber.org/zap"

	"github.com/agentaudit/agentaudit/internal/auditlog/segment"
	"github.com/agentaudit/agentaudit/internal/format"
	"github.com/agentaudit/agentaudit/internal/format/claims"
	"github.com/agentaudit/agentaudit/internal/pipeline"
	"github.com/agentaudit/agentaudit/internal/record"
	"github.com/agentaudit/agentaudit/internal/record/jsonvalue"
)

// Success would make an edge trim its journal, and the segment's records would be lost.
var errSegment = errors.New("this collector takes logs, not sealed segments: send those to a writer (writer.yaml)")

type claimsProcessor struct {
	host     string
	stock    *stockDecoder
	warnings *warningLogger
	next     consumer.Logs
}

func newProcessor(config *Config, host string, logger *zap.Logger, next consumer.Logs) *claimsProcessor {
	return &claimsProcessor{host, newStockDecoder(config), &warningLogger{logger: logger}, next}
}

// consume decodes a stock receiver's log records. Our receivers set an origin, and send decoded records.
func (p *claimsProcessor) consume(ctx context.Context, logs plog.Logs) error {
	origin, isDecoded := pipeline.GetOrigin(ctx)
	host := origin.Host
	if !isDecoded {
		for r := range record.All(logs) {
			if r.EventName() == segment.EventName {
				return errSegment
			}
		}
		var result format.Result
		origin = p.stock.getOrigin(ctx)
		logs, result = p.stock.decodeLogs(ctx, &origin, logs)
		origin.DecodeWarning = result.FirstWarning()
		ctx = pipeline.WithOrigin(ctx, origin)
	} else if host == "" && isLocal(&origin) {
		host = p.host
	}
	p.warnings.logWarning(&origin)
	for r := range record.All(logs) {
		if err := claims.CheckEvent(r.EventName(), origin.Kinds); err != nil {
			return consumererror.NewPermanent(err)
		}
		claims.Normalize(r)
		setVia(r, &origin)
		if where := r.Object(record.Where); !where.Member("host").IsSet() {
			where.SetStr("host", host)
		}
	}
	pipeline.GetOrder(ctx).EnterStage(pipeline.Tracking)
	return p.next.ConsumeLogs(ctx, logs)
}

// isLocal reports whether the origin's events occurred on the collector's host.
func isLocal(origin *pipeline.Origin) bool {
	return origin.Mode != pipeline.Imported && !strings.HasPrefix(origin.Transport, "http") && origin.Transport != "grpc"
}

func setVia(r record.Record, origin *pipeline.Origin) {
	via := jsonvalue.Map{Map: r.Attributes().PutEmptyMap(record.Via)}
	via.EnsureCapacity(4)
	switch origin.Mode {
	case pipeline.Delayed:
		via.PutBool("delayed", true)
	case pipeline.Imported:
		via.PutBool("imported", true)
	case pipeline.Live:
	}
	via.PutStr("receiver", origin.Receiver)
	via.SetStr("sender", origin.Sender)
	via.SetStr("transport", origin.Transport)
}
