package storage

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// A Period is a retention period. Years are calendar years, so they include leap days.
type Period struct {
	years    int
	duration time.Duration
	text     string
}

const (
	day      = 24 * time.Hour
	maxYears = 100 // the maximum that S3 accepts
)

var periodSyntax = regexp.MustCompile(`^(\d{1,9}) ?([a-z]+)$`)

// ParsePeriod parses a period such as 90d, 7y, 2160h or "12 weeks".
func ParsePeriod(text string) (Period, error) {
	p := Period{text: strings.TrimSpace(text)}
	var count int
	var unit time.Duration
	if m := periodSyntax.FindStringSubmatch(strings.ToLower(p.text)); m != nil {
		count, _ = strconv.Atoi(m[1])
		// "m" is rejected as ambiguous: parsed as minutes, "6m" would expire almost immediately.
		switch m[2] {
		case "y", "year", "years":
			unit, p.years = 365*day, count
		case "w", "week", "weeks":
			unit = 7 * day
		case "d", "day", "days":
			unit = day
		case "h", "hour", "hours":
			unit = time.Hour
		case "min", "minute", "minutes":
			unit = time.Minute
		case "s", "second", "seconds":
			unit = time.Second
		}
	}
	switch {
	case unit == 0 || count == 0:
		return Period{}, fmt.Errorf("%q is not a retention period: expected an integer number of years, weeks, days or hours, such as 7y, 90d or 2160h", text)
	case time.Duration(count) > maxYears*365*day/unit:
		return Period{}, fmt.Errorf("retention period %q exceeds the limit of %d years", text, maxYears)
	case p.years == 0:
		p.duration = time.Duration(count) * unit
	}
	return p, nil
}

// After returns the end of the period that starts at t.
func (p Period) After(t time.Time) time.Time { return t.UTC().AddDate(p.years, 0, 0).Add(p.duration) }

// IsZero reports whether no period was given.
func (p Period) IsZero() bool { return p.years == 0 && p.duration == 0 }

func (p Period) String() string { return p.text }
