package wormreceiver

import (
	"bytes"
	"context"
	"strings"
	"time"

	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/receiver/receiverhelper"
	"go.uber.org/zap"

	"github.com/agentaudit/agentaudit/internal/auditlog/chain"
	"github.com/agentaudit/agentaudit/internal/record"
)

const (
	// problemEvent is not a valid event name for a stored record, so it cannot be forged.
	problemEvent   = "agentaudit.bad_evidence"
	chainAttribute = "agentaudit.chain"
	// batchSize keeps a request of ordinary records under a megabyte.
	batchSize = 512 << 10
)

// A sink converts a follower's output to log records, and retries until the next consumer accepts
// them.
type sink struct {
	next   consumer.Logs
	report *receiverhelper.ObsReport
	log    *zap.Logger
	pause  time.Duration
}

func (s *sink) WriteRecords(ctx context.Context, id chain.ID, lines []byte) error {
	for len(lines) > 0 {
		end := min(len(lines), batchSize) - 1
		end += bytes.IndexByte(lines[end:], '\n') + 1
		batch := string(lines[:end])
		lines = lines[end:]
		err := s.deliver(ctx, id, func(list plog.LogRecordSlice) {
			for line := range strings.Lines(batch) {
				if r, err := record.Decode(list, line); err != nil {
					addProblem(list, id.String(), "a record is withheld: "+err.Error())
				} else if r.Timestamp() == 0 {
					// Otherwise a SIEM would use its ingestion time.
					r.SetTimestamp(r.ObservedTimestamp())
				}
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *sink) ReportProblem(ctx context.Context, id chain.ID, key, text string) error {
	s.log.Error("The store holds bad evidence: run `agentaudit verify`", zap.String("object", key), zap.String("problem", text))
	return s.deliver(ctx, id, func(list plog.LogRecordSlice) { addProblem(list, key, text) })
}

func addProblem(list plog.LogRecordSlice, key, text string) {
	r, now := record.Add(list, problemEvent), pcommon.NewTimestampFromTime(time.Now())
	r.SetSeverityNumber(plog.SeverityNumberError)
	r.SetTimestamp(now)
	r.SetObservedTimestamp(now)
	r.What().PutStr("object", key)
	r.What().PutStr("problem", strings.ToValidUTF8(text, "\ufffd"))
}

// deliver builds a new batch for each attempt, because a processor may have modified it. It also
// retries permanent errors, which include an expired token.
func (s *sink) deliver(ctx context.Context, id chain.ID, fill func(plog.LogRecordSlice)) error {
	var lastWarning time.Time
	for ctx.Err() == nil {
		logs, list := record.NewBatch()
		logs.ResourceLogs().At(0).Resource().Attributes().PutStr("service.name", "agentaudit")
		fill(list)
		for _, r := range list.All() {
			r.Attributes().PutStr(chainAttribute, id.String())
		}
		recordCount, opCtx := list.Len(), s.report.StartLogsOp(ctx)
		err := s.next.ConsumeLogs(opCtx, logs)
		if s.report.EndLogsOp(opCtx, "segment", recordCount, err); err == nil {
			return nil
		}
		s.logThrottled(ctx, &lastWarning, "The exporter did not take the records; they stay in the store and are tried again", err)
		s.sleep(ctx)
	}
	return ctx.Err()
}

// logThrottled logs a non-nil err at most once a minute.
func (s *sink) logThrottled(ctx context.Context, last *time.Time, message string, err error) {
	if err != nil && ctx.Err() == nil && time.Since(*last) >= time.Minute {
		*last = time.Now()
		s.log.Warn(message, zap.Error(err))
	}
}

// sleep waits for one interval, and returns false if ctx is done first.
func (s *sink) sleep(ctx context.Context) bool {
	select {
	case <-time.After(s.pause):
		return true
	case <-ctx.Done():
		return false
	}
}
