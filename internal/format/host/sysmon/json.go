package sysmon

import (
	"strconv"
	"strings"

	"github.com/agentaudit/agentaudit/internal/record/jsonvalue"
)

// readJSON reads an event in the layout of Winlogbeat, NXLog or the windowseventlog receiver.
func readJSON(body jsonvalue.Value) *event {
	e := &event{data: make(map[string]string, 24)}
	switch winlog := body.Get("winlog"); {
	case winlog.IsObject(): // Winlogbeat.
		e.provider, e.id = winlog.Get("provider_name").Str(), formatField(winlog.Get("event_id").Or(body.Get("event", "code")))
		e.recordID, e.computer, e.systemTime = formatField(winlog.Get("record_id")), winlog.Get("computer_name").Str(), body.Get("@timestamp").Text()
		e.addECSFields(body)
		e.addFields(winlog.Get("event_data"))
	case body.Get("EventID").IsSet(): // NXLog, whose EventTime is local and has no zone.
		e.provider, e.id = body.First("SourceName", "ProviderName").Str(), formatField(body.Get("EventID"))
		e.recordID, e.computer = formatField(body.Get("RecordNumber")), body.Get("Hostname").Str()
		e.addFields(body)
	default: // The windowseventlog receiver, whose event_data is a map, or holds a list of maps with one key each.
		e.provider, e.id = body.Get("provider", "name").Str(), formatField(body.Get("event_id", "id"))
		e.recordID, e.computer, e.systemTime = formatField(body.Get("record_id")), body.Get("computer").Str(), body.Get("system_time").Text()
		e.addFields(body.Get("event_data"))
		for field := range body.Get("event_data", "data").Items() {
			e.addFields(field)
		}
	}
	return e
}

// formatField formats v as in Sysmon's XML. Tools such as pandas write the integer 12 as 12.0.
func formatField(v jsonvalue.Value) string {
	if n, ok := v.Int(); ok && !v.IsString() {
		return strconv.FormatInt(n, 10)
	}
	return v.Text()
}

func (e *event) addFields(fields jsonvalue.Value) {
	for name, v := range fields.Members() {
		if !v.IsArray() && !v.IsObject() {
			e.data[name] = formatField(v)
		}
	}
}

// ecsFieldPaths maps Sysmon's fields to their paths in the Elastic Common Schema, to which Elastic's Sysmon
// module moves them from event_data.
var ecsFieldPaths = map[string][]string{
	"ProcessId": {"process", "pid"}, "ProcessGuid": {"process", "entity_id"}, "Image": {"process", "executable"},
	"CommandLine": {"process", "command_line"}, "CurrentDirectory": {"process", "working_directory"},
	"ParentProcessId": {"process", "parent", "pid"}, "ParentProcessGuid": {"process", "parent", "entity_id"},
	"TargetFilename": {"file", "path"}, "RuleName": {"rule", "name"}, "Protocol": {"network", "transport"},
	"SourceIp": {"source", "ip"}, "SourcePort": {"source", "port"},
	"DestinationIp": {"destination", "ip"}, "DestinationPort": {"destination", "port"},
}

func (e *event) addECSFields(body jsonvalue.Value) {
	for name, path := range ecsFieldPaths {
		if v := body.Get(path...); !v.IsArray() && !v.IsObject() {
			e.data[name] = formatField(v)
		}
	}
	e.data["User"] = strings.Trim(body.Get("user", "domain").Str()+`\`+body.Get("user", "name").Str(), `\`)
	if direction := body.Get("network", "direction").Str(); direction == "ingress" || direction == "inbound" {
		e.data["Initiated"] = "false"
	}
}
