package storage

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var periodStart = time.Date(2027, 1, 2, 0, 0, 0, 0, time.UTC)

func TestParsePeriod(t *testing.T) {
	for text, expectedEnd := range map[string]string{
		"90d": "2027-04-02", "2160h": "2027-04-02", " 90 Days\r\n": "2027-04-02",
		"7y": "2034-01-02", "100y": "2127-01-02", "2w": "2027-01-16", "1440min": "2027-01-03",
	} {
		p, err := ParsePeriod(text)
		require.NoError(t, err, text)
		assert.Equal(t, expectedEnd, p.After(periodStart).Format(time.DateOnly), text)
	}
}

func TestParsePeriodRejectsInvalidInput(t *testing.T) {
	for _, text := range []string{"", "90", "6m", "6 months", "0d", "-1d", "1.5y", "101y", "999999999w"} {
		_, err := ParsePeriod(text)
		assert.Error(t, err, text)
	}
}

func FuzzParsePeriod(f *testing.F) {
	for _, seed := range []string{"90d", "7 years", "999999999s"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if p, err := ParsePeriod(text); err == nil {
			assert.WithinRange(t, p.After(periodStart), periodStart.Add(time.Second), periodStart.AddDate(maxYears, 0, 0))
		}
	})
}
