package claimsprocessor

import (
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/agentaudit/agentaudit/internal/pipeline"
)

// warningInterval limits the log, since a misconfigured source causes a warning with every input.
const warningInterval = time.Minute

// A warningLogger logs tailed and pushed inputs whose time was not used.
type warningLogger struct {
	logger *zap.Logger
	// next is the earliest time of the next message, in Unix seconds.
	next atomic.Int64
}

// logWarning logs origin.DecodeWarning, at most once per warningInterval.
func (w *warningLogger) logWarning(origin *pipeline.Origin) {
	// An import reports its own warnings.
	if origin.DecodeWarning == nil || origin.Mode == pipeline.Imported {
		return
	}
	now, next := time.Now(), w.next.Load()
	if now.Unix() >= next && w.next.CompareAndSwap(next, now.Add(warningInterval).Unix()) {
		w.logger.Warn("Recorded an input without its own time, and marked it with agentaudit.invalid_time",
			zap.String("receiver", origin.Receiver), zap.String("sender", origin.Sender), zap.Error(origin.DecodeWarning))
	}
}
