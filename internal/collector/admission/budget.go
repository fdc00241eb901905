// Package admission bounds the memory and connections that callers can use, and shares them fairly.
package admission

import (
	"context"
	"errors"
	"strings"

	"github.com/agentaudit/agentaudit/internal/format"
)

// ErrBusy is the error for a request that got no memory within maxWait.
var ErrBusy = errors.New("too many large requests at once: send it again shortly")

// Hooks have their own pool, so that logs cannot delay them. Large inputs from any source share largePool.
var (
	hookPool   = newPool(32 << 20)
	streamPool = newPool(64 << 20)
	largePool  = newPool(160 << 20)
)

const (
	// textCopyCount is how many copies of an input's text the pipeline holds.
	textCopyCount = 4
	// bytesPerValue is what one parsed JSON value takes, derived records included.
	bytesPerValue = 128
)

// parsePool bounds parsed values, which can take 50 times the memory of their text. It is a separate pool because
// its callers already hold leases on the others.
var parsePool = newPool(64 << 20)

// ReserveParsed reserves the memory for parsing inputs.
func ReserveParsed(ctx context.Context, inputs []format.RawInput) (release func(), err error) {
	var values int64
	for i := range inputs {
		values += countValues(inputs[i].Text)
	}
	if values*bytesPerValue < 1<<20 {
		return func() {}, nil
	}
	return parsePool.reserve(ctx, values*bytesPerValue)
}

// countValues is an upper estimate of the JSON values in a text.
func countValues(text string) int64 {
	return int64(strings.Count(text, ",") + strings.Count(text, "{") + strings.Count(text, "["))
}
