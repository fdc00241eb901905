package query

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var now = time.Date(2027, 1, 2, 15, 0, 0, 0, time.FixedZone("", 2*3600))

var timeInputs = map[string]string{
	"now": "2027-01-02T13:00:00Z", "2h": "2027-01-02T11:00:00Z", "-2H": "2027-01-02T11:00:00Z", "1h30m": "2027-01-02T11:30:00Z",
	"1.5h": "2027-01-02T11:30:00Z", " 3 days  ago ": "2026-12-30T13:00:00Z", "1w": "2026-12-26T13:00:00Z", "10 mins": "2027-01-02T12:50:00Z",
	"today": "2027-01-01T22:00:00Z", "Yesterday": "2026-12-31T22:00:00Z", "yesterday 9am": "2027-01-01T07:00:00Z",
	"14:30": "2027-01-02T12:30:00Z", "9:05": "2027-01-02T07:05:00Z", "2:30 PM": "2027-01-02T12:30:00Z",
	"2026-03-04": "2026-03-03T22:00:00Z", "2026/03/04 05:06": "2026-03-04T03:06:00Z", "2026-03-04T05:06:07": "2026-03-04T03:06:07Z",
	"2026-03-04T05:06:07.123456789Z": "2026-03-04T05:06:07.123456789Z", "2026-03-04 05:06 UTC": "2026-03-04T05:06:00Z",
	"2026-03-04T05:06:07-05:00": "2026-03-04T10:06:07Z", "2026-03-04 05:06:07 +0100": "2026-03-04T04:06:07Z",
}

func TestParseTimeFormats(t *testing.T) {
	for text, expected := range timeInputs {
		first, _, err := ParseTime(text, now)
		require.NoError(t, err)
		assert.Equal(t, expected, first.UTC().Format(time.RFC3339Nano), text)
	}
	_, last, _ := ParseTime("2026-03-04", now)
	assert.Equal(t, "2026-03-04T23:59:59.999999999+02:00", last.Format(time.RFC3339Nano))
	for _, text := range []string{"", " ", "2", "5ms", "2 months", "03/04/2026", "2026-13-01", "25:00", "soon"} {
		_, _, err := ParseTime(text, now)
		assert.ErrorContains(t, err, "is not a time", text)
	}
}

func FuzzParseTime(f *testing.F) {
	for text := range timeInputs {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if first, last, err := ParseTime(text, now); err == nil {
			assert.False(t, last.Before(first))
		}
	})
}

func TestParseTimePrecision(t *testing.T) {
	for text, expected := range map[string]time.Duration{
		"2026-03-04": 24 * time.Hour, "2pm": time.Hour, "14:30": time.Minute, "2:30 PM": time.Minute, "2026-03-04 14:30 UTC": time.Minute,
		"14:30:00": time.Second, "2:30:00 pm": time.Second, "2026-03-04T14:30:00+01:00": time.Second,
		"14:30:00.5": 100 * time.Millisecond, "14:30:00,500": time.Millisecond, "14:30:00.000000Z": time.Microsecond,
		"14:30:00.123456789": 1, "14:30:00.123456789012": 1, "2h": 1, "now": 1,
	} {
		first, last, err := ParseTime(text, now)
		require.NoError(t, err)
		assert.Equal(t, expected, last.Sub(first)+1, text)
	}
}
