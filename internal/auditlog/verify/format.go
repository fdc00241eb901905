package verify

import (
	"fmt"
	"time"
)

// MaxListed is the number of items that a summary shows of each list.
const MaxListed = 20

// FormatOmitted returns the last line of a list from which n items are omitted.
func FormatOmitted(n int) string { return fmt.Sprintf("and %d more: see --json", n) }

// FormatCount returns n followed by the singular or the plural.
func FormatCount[N int | int64](n N, singular, plural string) string {
	if n == 1 {
		return "1 " + singular
	}
	return fmt.Sprintf("%d %s", n, plural)
}

func formatTime(t time.Time) string { return t.UTC().Format(time.RFC3339) }

func formatDuration(d time.Duration) string {
	switch {
	case d >= 72*time.Hour:
		return fmt.Sprintf("%.0f days", d.Hours()/24)
	case d >= time.Second:
		return d.Round(time.Second).String()
	}
	return d.Round(time.Millisecond).String()
}
