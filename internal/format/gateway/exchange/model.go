package exchange

import (
	"strings"

	"github.com/agentaudit/agentaudit/internal/record/jsonvalue"
)

// Usage holds counts as they were logged.
type Usage struct{ Input, Output, Total, CacheRead, CacheCreation, Reasoning, Cost jsonvalue.Value }

// write leaves out a usage that is all zeros, which is how some gateways say none.
func (u *Usage) write(what jsonvalue.Map) {
	input, _ := u.Input.Int()
	output, _ := u.Output.Int()
	total, _ := u.Total.Int()
	cost, _ := u.Cost.Float()
	if input <= 0 && output <= 0 && total <= 0 && cost <= 0 {
		return
	}
	usage := jsonvalue.Map{Map: what.PutEmptyMap("usage")}
	usage.EnsureCapacity(6)
	usage.SetInt("input_tokens", u.Input)
	usage.SetInt("output_tokens", u.Output)
	usage.SetInt("total_tokens", u.Total)
	usage.SetInt("cache_read_input_tokens", u.CacheRead)
	usage.SetInt("cache_creation_input_tokens", u.CacheCreation)
	usage.SetInt("reasoning_tokens", u.Reasoning)
	if cost > 0 {
		usage.PutDouble("cost", cost)
	}
}

// providers turns the gateways' names into those of the semantic conventions.
var providers = map[string]string{
	"azure": "azure.ai.openai", "azure_ai": "azure.ai.inference", "bedrock": "aws.bedrock", "gemini": "gcp.gemini",
	"vertex_ai": "gcp.vertex_ai", "mistral": "mistral_ai", "watsonx": "ibm.watsonx.ai", "xai": "x_ai",
}

// operationAt knows the model APIs' paths. Any other path may hold a secret.
func operationAt(path string) string {
	for _, known := range [...]struct{ ending, operation string }{
		{"/chat/completions", "chat"}, {"/v1/messages", "chat"}, {"/v1/responses", "chat"}, {"/converse", "chat"},
		{"/converse-stream", "chat"}, {"/completions", "text_completion"}, {"/embeddings", "embeddings"},
		{":generateContent", "generate_content"}, {":streamGenerateContent", "generate_content"},
	} {
		if strings.HasSuffix(path, known.ending) {
			return known.operation
		}
	}
	return ""
}

// describeReply takes the metadata from a model's reply in OpenAI's or Anthropic's shape.
func describeReply(attrs jsonvalue.Map, reply jsonvalue.Value) {
	attrs.SetStr("gen_ai.response.id", reply.Get("id").Str())
	var reasons []string
	add := func(reason jsonvalue.Value) {
		if reason.Str() != "" {
			reasons = append(reasons, reason.Str())
		}
	}
	add(reply.Get("stop_reason"))
	for choice := range reply.Get("choices").Items() {
		add(choice.Get("finish_reason"))
	}
	attrs.SetStrings("gen_ai.response.finish_reasons", reasons)
}

// describeRequest takes the numbers that steer a model, under its API's names or the conventions'.
func describeRequest(attrs jsonvalue.Map, parameters jsonvalue.Value) {
	const prefix = "gen_ai.request."
	for key, v := range parameters.Members() {
		switch name := strings.TrimPrefix(key, prefix); name {
		case "max_tokens", "max_completion_tokens", "max_output_tokens":
			attrs.SetInt(prefix+"max_tokens", v)
		case "seed":
			attrs.SetInt(prefix+name, v)
		case "temperature", "top_p", "frequency_penalty", "presence_penalty":
			if number, ok := v.Float(); ok {
				attrs.PutDouble(prefix+name, number)
			}
		}
	}
}
