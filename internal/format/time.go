package format

import (
	"fmt"
	"math"
	"regexp"
	"strings"
	"time"

	"github.com/agentaudit/agentaudit/internal/record/jsonvalue"
)

// A TimeError describes a time that an input has and that cannot be used. The input is still recorded.
type TimeError struct {
	// Field is the input's name for the time, and Cause completes a sentence about it.
	Field, Cause string
	// Text is the time as logged, or "unparsable" where it may be other content.
	Text string
}

func (e *TimeError) Error() string {
	return fmt.Sprintf("%s %q %s: log it in RFC 3339 with a zone, such as 2027-01-02T17:46:10Z, or as Unix time", e.Field, e.Text, e.Cause)
}

// zonedLayouts are the layouts that name one instant.
var zonedLayouts = []string{
	"2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05Z07", "2006-01-02T15:04:05 Z07:00", "2006-01-02T15:04:05 Z0700",
	"2006-01-02T15:04:05 UTC", "2006-01-02T15:04:05 GMT", "2006-01-02T15:04:05 -0700 MST",
	"02/Jan/2006:15:04:05 -0700", time.RFC1123Z, "Mon, 02 Jan 2006 15:04:05 GMT",
}

// timeLike matches text that is safe to store and log as a time: a number, a date, or text around a time of day.
var timeLike = regexp.MustCompile(`^(?:[\d ./eE+-]+|[\w ,./-]*\d:\d\d[\w ,./:+-]*)$`)

// ReadTime returns the time in the input's field, or the zero time if it has none.
// It never guesses a zone: for a time that it cannot use it also sets o.TimeError.
func (o *Output) ReadTime(field string, v jsonvalue.Value) time.Time {
	if !v.IsSet() || v.IsString() && (v.Str() == "" || v.Str() == "-") {
		return time.Time{}
	}
	t, isZoned := ParseZonedTime(v.Str())
	cause := "is out of range"
	if !isZoned {
		switch n, isNumber := v.Float(); {
		case isNumber && n == 0:
			return time.Time{}
		case isNumber:
			t = convertUnixTime(v, n)
		default:
			cause = "is in no known time format"
			if _, ok := ParseZonedTime(v.Str() + "Z"); ok {
				cause = "has no time zone"
			}
		}
	}
	// A log record's timestamp is the nanoseconds since 1970 in 63 bits.
	if t.Unix() > 0 && t.Year() < 2262 {
		return t
	}
	text := v.Text()
	if len(text) > 64 || !timeLike.MatchString(text) {
		text = "unparsable"
	}
	o.TimeError = &TimeError{Field: field, Cause: cause, Text: strings.Clone(text)}
	return time.Time{}
}

// ParseZonedTime parses RFC 3339, and the other common layouts that include a zone.
func ParseZonedTime(text string) (time.Time, bool) {
	const dateLength = len(time.DateOnly)
	if text = strings.TrimSpace(text); text == "" {
		return time.Time{}, false
	}
	if len(text) > dateLength && text[4] == '-' && text[dateLength] != 'T' {
		text = strings.ToUpper(text[:dateLength] + "T" + text[dateLength+1:])
	}
	if t, err := time.Parse(time.RFC3339Nano, text); err == nil {
		return t, true
	}
	for _, layout := range zonedLayouts {
		if t, err := time.Parse(layout, text); err == nil {
			return t, true
		}
	}
	return time.Time{}, false
}

// convertUnixTime takes the unit, from seconds to nanoseconds, that puts n between
// the years 2001 and 2261. At most one does; with none it returns the zero time.
func convertUnixTime(v jsonvalue.Value, n float64) time.Time {
	for unit := time.Second; unit > 0; unit /= 1000 {
		if nanoseconds := n * float64(unit); nanoseconds < 1e18 || nanoseconds > 9.2e18 {
			continue
		}
		if whole, ok := v.Int(); ok {
			return time.Unix(0, whole*int64(unit))
		}
		// A float64 has no more precision than this.
		return time.UnixMicro(int64(math.Round(n * (float64(unit) / 1e3))))
	}
	return time.Time{}
}
