package client

import (
	"bufio"
	"errors"
	"io"
	"slices"
	"strconv"

	"github.com/agentaudit/agentaudit/internal/hook/jsonsummary"
	"github.com/agentaudit/agentaudit/internal/hook/protocol"
	"github.com/agentaudit/agentaudit/internal/hook/spool"
	"github.com/agentaudit/agentaudit/internal/platform/textfile"
)

// A call is one hook request and its fallback response.
type call struct {
	Request
	fallback
}

func readCall(o *Options, stdin io.Reader) (*call, error) {
	// Windows PowerShell pipes UTF-16 with a byte order mark.
	stdin = textfile.NewReader(bufio.NewReaderSize(stdin, 64<<10))
	payload, err := readPayload(stdin)
	if err != nil {
		return nil, err
	}
	c := &call{Request: Request{Path: protocol.PathHooks + o.Agent, Body: payload}}
	if o.Event != "" {
		c.Path += "/" + o.Event
	}
	c.addHeader(protocol.HeaderID, spool.NewID())
	members := payload
	if len(payload) > protocol.MaxPayload {
		var summary jsonsummary.Writer
		_, _ = summary.Write(payload) // It never fails.
		remainderSize, err := io.Copy(&summary, stdin)
		if err != nil {
			return nil, err
		}
		members = summary.Finish()
		c.addHeader(protocol.HeaderOversized, strconv.FormatInt(int64(len(payload))+remainderSize, 10))
		c.Body = slices.Concat(payload[:protocol.SampleSize], members)
	}
	// The collector is told beforehand, since it records an unreadable payload before it responds.
	if c.fallback = chooseFallback(o, payload, members); c.deny {
		c.addHeader(protocol.HeaderDenied, "1")
	} else if c.withheld != nil && !c.stopsTurnOnly {
		c.addHeader(protocol.HeaderWithheld, "1")
	}
	return c, nil
}

// readPayload reads up to MaxPayload+1 bytes. The buffer grows only once, since untouched pages cost
// nothing.
func readPayload(stdin io.Reader) ([]byte, error) {
	var payload []byte
	for _, size := range [...]int{64 << 10, protocol.MaxPayload + 1} {
		buffer := make([]byte, size)
		copiedCount := copy(buffer, payload)
		n, err := io.ReadFull(stdin, buffer[copiedCount:])
		if payload = buffer[:copiedCount+n]; errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			break
		} else if err != nil {
			return nil, err
		}
	}
	return payload, nil
}
