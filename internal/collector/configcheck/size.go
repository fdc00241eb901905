package configcheck

import (
	"slices"

	"github.com/agentaudit/agentaudit/internal/pipeline/redact"
	"github.com/agentaudit/agentaudit/internal/schema"
)

// A segment that its exporter rejects as too large is sent again forever, and blocks
// all later ones. These checks and GetRecordLimit prevent that.
const (
	// envelopeBytes covers a one-record segment's header and the message around it.
	envelopeBytes = 50_000
	// minMessageBytes holds a segment of several records, which has up to 900,000 bytes.
	minMessageBytes = 900_000 + envelopeBytes
)

// getMessageLimit returns the bytes that an exporter can send in one message, or 0 for no limit.
func (c Config) getMessageLimit(id string) (limit int64) {
	e := c.Get("exporters", id)
	switch parseType(id) {
	case "kafka":
		var configured bool
		if limit, configured = e.Get("producer", "max_message_bytes").Int(); !configured {
			limit = 1_000_000
		}
	case "otlp", "otlp_grpc":
		limit = 32 << 20 // max_recv_msg_size_mib in writer.yaml
	case "otlphttp", "otlp_http":
		limit = 20 << 20 // The otlp receiver's default max_request_body_size
	}
	// JSON encodes a segment in base64.
	if e.Get("logs", "encoding").Str() == "otlp_json" || e.Get("encoding").Str() == "json" {
		limit = limit / 4 * 3
	}
	return limit
}

// GetRecordLimit returns the size of the largest record that all exporters after processorID can send, or 0 for no limit.
func (c Config) GetRecordLimit(processorID string) (limit int64) {
	var exporters []string
	for _, p := range c.listPipelines() {
		if slices.Contains(p.processors, processorID) {
			exporters = append(exporters, p.exporters...)
		}
	}
	for _, id := range exporters {
		if recordLimit := c.getMessageLimit(id) - envelopeBytes; recordLimit > 0 && (limit == 0 || recordLimit < limit) {
			limit = recordLimit
		}
	}
	return limit
}

func (c Config) checkKafkaSizes(p pipeline, report reportFunc) {
	redactID := findID(p.processors, "redact")
	maxContent, _ := c.Get("processors", redactID, "max_content").Int()
	claimCount := c.countOptedClaims(redactID)
	for _, id := range p.exporters {
		switch limit := c.getMessageLimit(id); {
		case parseType(id) != "kafka":
		case limit < minMessageBytes:
			report("exporter %s can send %d bytes in a message, but a segment needs %d: raise producer::max_message_bytes, and keep logs::encoding at otlp_proto",
				id, limit, minMessageBytes)
		case claimCount > 0 && maxContent > (limit-envelopeBytes)/claimCount:
			report("with max_content %d in %s and up to %d opted-in claims in an event, a record can exceed the %d bytes of a message of exporter %s: "+
				"lower max_content to %d, or raise producer::max_message_bytes and the topic's max.message.bytes",
				maxContent, redactID, claimCount, limit, id, (limit-envelopeBytes)/claimCount)
		}
	}
}

// countOptedClaims returns the maximum number of claims in one event that a redact processor keeps as content.
func (c Config) countOptedClaims(id string) (maxCount int64) {
	var opted []string
	for entry := range c.Get("processors", id, "content").Items() {
		opted = append(opted, ParseList(entry.Get("claims"))...)
	}
	isOpted := func(claim schema.Claim) bool {
		return (claim.Class.IsContent() || claim.Class == schema.List) && (slices.Contains(opted, claim.Name) || slices.Contains(opted, redact.AllContent))
	}
	for _, event := range schema.Events() {
		var count int64
		for _, claim := range event.Claims {
			if isOpted(claim) || slices.ContainsFunc(claim.Members, isOpted) {
				count++
			}
		}
		maxCount = max(maxCount, count)
	}
	// An attribute may be all that is opted in.
	return max(maxCount, min(1, int64(len(opted))))
}
