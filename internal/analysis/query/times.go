package query

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

var (
	durationPattern = regexp.MustCompile(`^(\d+(?:\.\d+)?) ?([a-z]+) ?`)
	durationUnits   = map[string]time.Duration{
		"s": time.Second, "sec": time.Second, "second": time.Second,
		"m": time.Minute, "min": time.Minute, "minute": time.Minute,
		"h": time.Hour, "hr": time.Hour, "hour": time.Hour,
		"d": 24 * time.Hour, "day": 24 * time.Hour,
		"w": 7 * 24 * time.Hour, "week": 7 * 24 * time.Hour,
	}
	clockLayouts = []struct {
		layout    string
		precision time.Duration
	}{
		{"15:04:05", time.Second}, {"3:04:05pm", time.Second}, {"3:04:05 pm", time.Second},
		{"15:04", time.Minute}, {"3:04pm", time.Minute}, {"3:04 pm", time.Minute},
		{"3pm", time.Hour}, {"3 pm", time.Hour},
	}
	// fractionPattern matches the digits of a fraction of a second that time.Parse keeps.
	fractionPattern = regexp.MustCompile(`[.,](\d{1,9})`)
	zoneLayouts     = []string{"", "Z07:00", " Z07:00", "Z0700", " Z0700", "Z07", " UTC"}
)

// ParseTime parses "2027-01-02", "2027-01-02 14:30", RFC 3339, "14:30", "yesterday", "2h" or "3 days
// ago". The default time zone is that of now. It returns the first and last instant at the precision
// of text: 14:30 spans a minute, and a date a whole day.
func ParseTime(text string, now time.Time) (first, last time.Time, err error) {
	normalized := strings.ToLower(strings.Join(strings.Fields(text), " "))
	if offset, ok := parseRelativeTime(normalized); ok {
		return now.Add(-offset), now.Add(-offset), nil
	}
	day, clock := splitDate(normalized, now)
	if clock == "" && normalized != "" {
		if t, err := time.ParseInLocation(time.DateOnly, day, now.Location()); err == nil {
			return t, t.AddDate(0, 0, 1).Add(-1), nil
		}
	}
	clock = strings.NewReplacer("z", "Z", "utc", "UTC").Replace(clock)
	for _, clockLayout := range clockLayouts {
		for _, zoneLayout := range zoneLayouts {
			zone := now.Location()
			if zoneLayout == " UTC" {
				zone = time.UTC
			}
			if t, err := time.ParseInLocation(time.DateOnly+" "+clockLayout.layout+zoneLayout, day+" "+clock, zone); err == nil {
				precision := clockLayout.precision
				if fraction := fractionPattern.FindStringSubmatch(clock); fraction != nil {
					precision /= time.Duration(math.Pow10(len(fraction[1])))
				}
				return t, t.Add(precision - 1), nil
			}
		}
	}
	return first, last, fmt.Errorf(`%.64q is not a time: use a format such as 2h, "3 days ago", yesterday, 14:30, 2027-01-02, "2027-01-02 14:30" or 2027-01-02T14:30:00Z`, text)
}

// splitDate splits normalized into its date, which defaults to today, and the remainder.
func splitDate(normalized string, now time.Time) (day, clock string) {
	if rest, ok := strings.CutPrefix(normalized, "yesterday"); ok {
		return now.AddDate(0, 0, -1).Format(time.DateOnly), strings.TrimSpace(rest)
	}
	if n := len(time.DateOnly); len(normalized) >= n && (normalized[4] == '-' || normalized[4] == '/') && normalized[7] == normalized[4] {
		return strings.ReplaceAll(normalized[:n], "/", "-"), strings.TrimLeft(normalized[n:], "t ")
	}
	return now.Format(time.DateOnly), strings.TrimSpace(strings.TrimPrefix(normalized, "today"))
}

func parseRelativeTime(normalized string) (offset time.Duration, ok bool) {
	if normalized == "now" {
		return 0, true
	}
	// A Duration overflows at 292 years.
	const maxDuration = float64(250 * 365 * 24 * time.Hour)
	var segmentSummary float64
	for normalized = strings.TrimPrefix(strings.TrimSuffix(normalized, " ago"), "-"); normalized != ""; ok = true {
		part := durationPattern.FindStringSubmatch(normalized)
		if part == nil {
			return 0, false
		}
		unit, known := durationUnits[part[2]]
		if !known && len(part[2]) > 2 {
			unit, known = durationUnits[strings.TrimSuffix(part[2], "s")]
		}
		count, err := strconv.ParseFloat(part[1], 64)
		if !known || err != nil {
			return 0, false
		}
		segmentSummary += count * float64(unit)
		normalized = normalized[len(part[0]):]
	}
	return time.Duration(min(segmentSummary, maxDuration)), ok
}
