package format_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/internal/format"
	"github.com/agentaudit/agentaudit/internal/record/jsonvalue"
)

func readTime(t testing.TB, jsonText string) (time.Time, *format.TimeError) {
	v, err := jsonvalue.Parse(`{"time":` + jsonText + `}`)
	if err != nil {
		t.Skip("not JSON")
	}
	var out format.Output
	parsed := out.ReadTime("time", v.Get("time"))
	return parsed, out.TimeError
}

func TestReadTimeAcceptsEveryUnambiguousForm(t *testing.T) {
	for _, text := range []string{
		`"2027-01-02T17:46:10.5Z"`, `"2027-01-02t17:46:10.5z"`, `"2027-01-02 18:46:10,5+0100"`, `"2027-01-02 18:46:10.5+01"`,
		`"2027-01-02 18:46:10.5 +01:00"`, `"2027-01-02 17:46:10.5 UTC"`, `"2027-01-02 18:46:10.5 +0100 CET"`, `"02/Jan/2027:12:46:10.5 -0500"`,
		`1798911970.5`, `"1798911970.500"`, `1798911970500`, `1.7989119705e12`, `"1798911970500000"`, `1798911970500000000`,
	} {
		parsed, err := readTime(t, text)
		require.Nil(t, err, text)
		require.Equal(t, "2027-01-02T17:46:10.5Z", parsed.UTC().Format(time.RFC3339Nano), text)
	}
}

func TestReadTimeReportsWhatItCannotUse(t *testing.T) {
	for text, expected := range map[string]*format.TimeError{
		`null`: nil, `""`: nil, `"-"`: nil, `0`: nil,
		`"2027-01-02T17:46:10"`:     {Field: "time", Cause: "has no time zone", Text: "2027-01-02T17:46:10"},
		`"2027-01-02 17:46:10 CST"`: {Field: "time", Cause: "is in no known time format", Text: "2027-01-02 17:46:10 CST"},
		`"01/02/2027 5:46 PM"`:      {Field: "time", Cause: "is in no known time format", Text: "01/02/2027 5:46 PM"},
		`"2 Jan 2027 17:46:10"`:     {Field: "time", Cause: "is in no known time format", Text: "2 Jan 2027 17:46:10"},
		`"0001-01-01T00:00:00Z"`:    {Field: "time", Cause: "is out of range", Text: "0001-01-01T00:00:00Z"},
		`20270102174610`:            {Field: "time", Cause: "is out of range", Text: "20270102174610"},
		`"my password is hunter2"`:  {Field: "time", Cause: "is in no known time format", Text: "unparsable"},
		`{"seconds":1798911970}`:    {Field: "time", Cause: "is in no known time format", Text: "unparsable"},
	} {
		parsed, err := readTime(t, text)
		require.Equal(t, expected, err, text)
		require.Zero(t, parsed, text)
	}
}

func FuzzReadTime(f *testing.F) {
	f.Add(`"2027-01-02 17:46:10 UTC"`)
	f.Add(`1798911970.5`)
	f.Fuzz(func(t *testing.T, text string) {
		parsed, err := readTime(t, text)
		require.True(t, parsed.IsZero() || err == nil && parsed.UnixNano() > 0)
	})
}
