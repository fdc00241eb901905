package sensor

import (
	"strconv"

	"github.com/agentaudit/agentaudit/internal/format"
	"github.com/agentaudit/agentaudit/internal/schema"
)

// Format returns the format that decodes the events from Len empty inputs: input i
// stands for event i. Decoding them again gives the same ids.
func (e Events) Format() *format.Format {
	return &format.Format{Name: Name, Kind: schema.Host, Text: true, Map: func(in *format.Input, out *format.Output) error {
		out.ID = e.run + strconv.FormatUint(e.first+uint64(in.Index), 10)
		e.list[in.Index](out)
		return nil
	}}
}
