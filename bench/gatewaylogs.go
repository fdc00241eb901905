package main

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agentaudit/agentaudit/test/rig"
)

// A gatewayLog is one format's workload, and the stock Collector's mapping of it.
// Paths have "/" between their keys.
type gatewayLog struct {
	format string
	// Entries are made from a line of a sample. smallCount is the number of small entries.
	sample           string
	line, smallCount int
	// id, request and response are the paths of the request's id and the bodies.
	id, request, response string
	// quoted is set where the request's body is JSON in a string, array where a push is one.
	quoted, array bool
	// metadataPaths has the paths of the metadata that agentaudit keeps too.
	metadataPaths string
}

var gatewayLogs = []gatewayLog{{
	format: "agentgateway", sample: "agentgateway.json.log", line: 3, smallCount: 50_000,
	id: "request_id", request: "request_body", response: "response_body", quoted: true,
	metadataPaths: `time route endpoint src.addr http.method http.status protocol reason duration trace.id session_id jwt.sub jwt.iss jwt.act jwt.scope
		jwt.client_id gen_ai.operation.name gen_ai.provider.name gen_ai.request.model gen_ai.response.model gen_ai.usage.input_tokens
		gen_ai.usage.output_tokens gen_ai.usage.cache_read.input_tokens gen_ai.usage.cache_creation.input_tokens`,
}, {
	format: "envoy", sample: "envoy.json.log", line: 2, smallCount: 50_000, id: "x-request-id", request: "request_body", quoted: true,
	metadataPaths: `start_time route_name upstream_host downstream_remote_address method response_code response_code_details duration traceparent session.id
		jwt.sub jwt.iss jwt.act jwt.scope jwt.client_id gen_ai.request.model gen_ai.response.model gen_ai.usage.input_tokens gen_ai.usage.output_tokens`,
}, {
	format: "kong", sample: "kong.log", line: 1, smallCount: 40_000,
	id: "request/id", request: "ai/proxy/payload/request", response: "ai/proxy/payload/response", quoted: true, array: true,
	metadataPaths: `started_at route/name service/name client_ip request/method response/status source latencies/request trace_id/w3c consumer/username
		ai/proxy/meta/provider_name ai/proxy/meta/request_model ai/proxy/meta/response_model ai/proxy/usage/prompt_tokens
		ai/proxy/usage/completion_tokens ai/proxy/usage/total_tokens`,
}, {
	format: "litellm", sample: "litellm.log", line: 1, smallCount: 25_000, id: "id", request: "messages", response: "response", array: true,
	metadataPaths: `startTime endTime call_type status model model_group custom_llm_provider api_base requester_ip_address end_user trace_id prompt_tokens
		completion_tokens total_tokens response_cost metadata/user_api_key_user_id metadata/requester_metadata/session_id
		metadata/requester_metadata/agent_id metadata/requester_metadata/headers/traceparent`,
}}

// buildStatements are those of baseline/config.yaml for this format: they parse an entry,
// keep its metadata and its bodies' keys, and digest each body as a whole. They make
// one record where agentaudit makes two, and derive no action. The lean ones keep no
// keys, so they need not parse a quoted body, and they set the cache without merging.
func (g gatewayLog) buildStatements(lean bool) []string {
	at := func(path string) string { return `log.cache["` + strings.ReplaceAll(path, "/", `"]["`) + `"]` }
	list := []string{`merge_maps(log.cache, ParseJSON(log.body), "upsert")`, `set(log.body, ` + at(g.id) + `)`}
	if lean {
		list[0] = `set(log.cache, ParseJSON(log.body))`
	}
	for _, path := range strings.Fields(g.metadataPaths) {
		list = append(list, fmt.Sprintf(`set(log.attributes[%q], %s)`, path, at(path)))
	}
	for _, path := range strings.Fields(g.request + " " + g.response) {
		keys := `set(log.attributes["%s keys"], Keys(%s)) where IsMap(%[2]s)`
		if g.quoted {
			keys = `set(log.attributes["%s keys"], Keys(ParseJSON(%s))) where %[2]s != nil and HasPrefix(%[2]s, "{")`
		}
		if !lean {
			list = append(list, fmt.Sprintf(keys, path, at(path)))
		}
		list = append(list, fmt.Sprintf(`set(log.attributes[%q], SHA256(String(%s))) where %[2]s != nil`, path, at(path)))
	}
	return list
}

func (g gatewayLog) encodePush(entries []string) string {
	if g.array {
		return "[" + strings.Join(entries, ",") + "]"
	}
	return joinLines(entries)
}

// generateGatewayEntries returns entries with ids of their own, from 500 users with a session each.
// With a size, each holds a conversation of about that many bytes, in messages of source code.
func (b *B) generateGatewayEntries(g gatewayLog, n, size int) []string {
	sample, err := os.ReadFile(rig.Sample(g.format, g.sample))
	b.check(err)
	var entry map[string]any
	b.check(json.Unmarshal([]byte(strings.Split(string(sample), "\n")[g.line-1]), &entry))
	encode := func(v any) string {
		text, err := json.Marshal(v, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
		b.check(err)
		return string(text)
	}
	set := func(path string, v any) {
		object, keys := entry, strings.Split(path, "/")
		for _, key := range keys[:len(keys)-1] {
			object = object[key].(map[string]any)
		}
		object[keys[len(keys)-1]] = v
	}
	const placeholder, sampleUser, sampleSession = "UNIQUE", "alice", "6513270e"
	set(g.id, placeholder)
	if size > 0 {
		var messages []map[string]string
		for part := range slices.Chunk(b.readSourceCode(size), 5000) {
			messages = append(messages, map[string]string{"role": []string{"user", "assistant"}[len(messages)%2], "content": string(part)})
		}
		if set(g.request, messages); g.quoted {
			set(g.request, encode(map[string]any{"model": "gpt-4o-mini", "messages": messages}))
		}
	}
	template, random := encode(entry), rand.New(rand.NewPCG(1, 2))
	entries := make([]string, n)
	for i := range entries {
		user := random.IntN(500)
		own := strings.NewReplacer(sampleUser, fmt.Sprintf("u%04d", user), sampleSession, fmt.Sprintf("%08x", user))
		entries[i] = strings.Replace(own.Replace(template), placeholder, fmt.Sprintf("%016x%016x", random.Uint64(), random.Uint64()), 1)
	}
	return entries
}

// readSourceCode returns real code, as agents send it to models: that of Go's net/http.
func (b *B) readSourceCode(size int) (code []byte) {
	dir, err := exec.Command("go", "list", "-f", "{{.Dir}}", "net/http").Output()
	b.check(err)
	files, err := filepath.Glob(filepath.Join(strings.TrimSpace(string(dir)), "*.go"))
	b.check(err)
	for _, file := range files {
		text, err := os.ReadFile(file)
		b.check(err)
		code = append(code, text...)
	}
	return code[:size]
}
