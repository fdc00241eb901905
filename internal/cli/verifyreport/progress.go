package verifyreport

import (
	"context"
	"io"
	"math"
	"time"

	"github.com/schollz/progressbar/v3"

	"github.com/agentaudit/agentaudit/internal/storage"
)

// NewProgressBar returns a verify.Options.Progress callback that draws on terminal, and a function
// that clears the bar. It shows a byte count until a second listing has computed the total.
func NewProgressBar(ctx context.Context, terminal io.Writer, s storage.Store) (add func(int64), stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	totals := make(chan int64, 1)
	go func() {
		var total int64
		for o, err := range s.List(ctx, "", "") {
			if err != nil {
				return // The check itself reports a listing that fails.
			}
			total += o.Size
		}
		totals <- total
	}()
	newBar := func(total int64) *progressbar.ProgressBar {
		return progressbar.NewOptions64(total, progressbar.OptionSetWriter(terminal), progressbar.OptionSetDescription("verifying"),
			progressbar.OptionShowBytes(true), progressbar.OptionShowCount(), progressbar.OptionSetWidth(20),
			progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionSetSpinnerChangeInterval(0))
	}
	bar, checked, total := newBar(-1), int64(0), int64(math.MaxInt64)
	add = func(size int64) {
		select {
		case total = <-totals:
			_ = bar.Clear()
			bar = newBar(total + 1)
		default:
		}
		// The store may have grown since the listing. Terminal errors do not affect the result.
		checked += size
		_ = bar.Set64(min(checked, total))
	}
	return add, func() {
		cancel()
		_ = bar.Clear()
	}
}
