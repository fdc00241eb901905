package redact

import (
	"context"

	"go.opentelemetry.io/collector/pdata/plog"
)

type redactedKey struct{}

// MarkRedacted returns a context that marks this batch, and no other, as
// redacted. No sender can reach a context, and no copy of the batch is covered.
func MarkRedacted(ctx context.Context, logs plog.Logs) context.Context {
	return context.WithValue(ctx, redactedKey{}, logs)
}

// IsRedacted reports whether the context marks the batch as redacted.
func IsRedacted(ctx context.Context, logs plog.Logs) bool {
	marked, ok := ctx.Value(redactedKey{}).(plog.Logs)
	return ok && marked == logs
}
