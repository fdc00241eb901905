package kong

import (
	"cmp"
	"strconv"

	"github.com/agentaudit/agentaudit/internal/format"
	"github.com/agentaudit/agentaudit/internal/format/gateway/exchange"
	"github.com/agentaudit/agentaudit/internal/record/jsonvalue"
)

// maxCalls bounds the records of one entry, each of which outweighs its call's text.
const maxCalls = 4096

// A call is a member of "rpc", a verdict of "audit", or one with the other.
type call struct {
	protocol     string
	rpc, verdict jsonvalue.Value
}

// writeCalls writes a pair of records for each MCP or A2A call, or else one for the entry.
func writeCalls(ai jsonvalue.Value, entry *exchange.Exchange, out *format.Output) {
	calls := listCalls(ai)
	if len(calls) == 0 {
		if ai.Get("mcp").Len() > 0 {
			entry.Protocol = exchange.MCP
		} else if ai.Get("a2a").Len() > 0 {
			entry.Protocol = exchange.A2A
		}
		entry.Write(out)
	}
	for i, c := range calls[:min(len(calls), maxCalls)] {
		e := *entry
		c.read(&e)
		if len(calls) > 1 {
			// Each response must name its own request.
			if e.RequestID != "" {
				e.RequestID += "#" + strconv.Itoa(i+1)
			}
			if own := exchange.DurationFromMillis(c.rpc.Get("latency")); own >= 0 {
				e.Seconds = own
			}
			entry.Usage = exchange.Usage{}
		}
		e.Write(out)
	}
	if len(calls) > maxCalls {
		out.AddGap("too_many_calls", int64(len(calls)-maxCalls))
	}
}

func listCalls(ai jsonvalue.Value) (calls []call) {
	if !ai.First("mcp", "a2a").IsSet() {
		return nil
	}
	verdicts := map[string]jsonvalue.Value{}
	for verdict := range ai.Get("mcp", "audit").Items() {
		if name := verdict.Get("primitive_name").Str(); !denies(verdicts[name]) {
			verdicts[name] = verdict
		}
	}
	called := map[string]bool{}
	for rpc := range ai.Get("mcp", "rpc").Items() {
		name := rpc.Get("tool_name").Str()
		calls, called[name] = append(calls, call{exchange.MCP, rpc, verdicts[name].Or(verdicts[""])}), true
	}
	// Without statistics, only its verdict names a call.
	for verdict := range ai.Get("mcp", "audit").Items() {
		if len(called) == 0 {
			calls = append(calls, call{protocol: exchange.MCP, verdict: verdict})
		}
	}
	for rpc := range ai.Get("a2a", "rpc").Items() {
		calls = append(calls, call{protocol: exchange.A2A, rpc: rpc})
	}
	return calls
}

func denies(verdict jsonvalue.Value) bool { return verdict.Get("action").Str() == "deny" }

func (c call) read(e *exchange.Exchange) {
	rpc := c.rpc
	e.Protocol, e.Operation, e.RPCID = c.protocol, rpc.Get("method").Str(), rpc.Get("id").Text()
	e.Request.Body = rpc.Get("payload", "request").Unwrap().Or(e.Request.Body)
	e.Response.Body = rpc.Get("payload", "response").Unwrap().Or(e.Response.Body)
	e.Task, e.Context = rpc.Get("task_id").Str(), rpc.Get("context_id").Str()
	code := rpc.Get("error", "code").Or(e.Response.Body.Get("error", "code"))
	e.Status, e.Error, e.ErrorType = code.Or(rpc.First("task_state")), rpc.First("error").Text(), code.Text()
	if e.Response.Body.Get("result", "isError").Bool() {
		e.ErrorType = "tool_error"
	} else if e.Error != "" {
		e.ErrorType = cmp.Or(e.ErrorType, "_OTHER")
	}
	if c.protocol != exchange.MCP {
		return
	}
	e.Server, e.Tool = e.Host, rpc.Get("tool_name").Str()
	if !rpc.IsSet() && c.verdict.Get("primitive").Str() == "tool" {
		e.Tool = c.verdict.Get("primitive_name").Str()
	}
	if denies(c.verdict) {
		e.Request.Action, e.Request.Cause = exchange.Deny, "mcp_acl"
	} else if c.verdict.IsSet() && e.Request.Action == "" {
		e.Request.Action = exchange.Allow
	}
}
