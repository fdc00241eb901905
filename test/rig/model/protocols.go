package model

import (
	"encoding/json"
	"fmt"
	"net/http"
)

type object = map[string]any

// writeJSON and writeEvents ignore write errors: a client may disconnect at any time.
func writeJSON(w http.ResponseWriter, body object) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(body)
}

func writeEvents(w http.ResponseWriter, list ...object) {
	w.Header().Set("Content-Type", "text/event-stream")
	for _, event := range list {
		if name, ok := event["type"]; ok {
			fmt.Fprintf(w, "event: %s\n", name)
		}
		data, _ := json.Marshal(event)
		fmt.Fprintf(w, "data: %s\n\n", data)
	}
}

func serveAnthropic(w http.ResponseWriter, r reply) {
	usage := object{"input_tokens": InputTokens, "output_tokens": OutputTokens}
	message := object{"id": "msg_" + r.id, "type": "message", "role": "assistant", "model": r.model, "content": []object{}, "usage": usage}
	block, delta, stop := object{"type": "text", "text": ""}, object{"type": "text_delta", "text": r.Text}, "end_turn"
	field, content := "text", any(r.Text)
	if r.Tool != "" {
		block = object{"type": "tool_use", "id": "toolu_" + r.id, "name": r.Tool, "input": object{}}
		delta, stop = object{"type": "input_json_delta", "partial_json": r.arguments()}, "tool_use"
		field, content = "input", r.Input
	}
	if !r.stream {
		block[field] = content
		message["content"], message["stop_reason"] = []object{block}, stop
		writeJSON(w, message)
		return
	}
	writeEvents(w,
		object{"type": "message_start", "message": message},
		object{"type": "content_block_start", "index": 0, "content_block": block},
		object{"type": "content_block_delta", "index": 0, "delta": delta},
		object{"type": "content_block_stop", "index": 0},
		object{"type": "message_delta", "delta": object{"stop_reason": stop}, "usage": usage},
		object{"type": "message_stop"})
}

func serveResponses(w http.ResponseWriter, r reply) {
	item := object{"type": "message", "id": "msg_" + r.id, "role": "assistant", "status": "completed",
		"content": []object{{"type": "output_text", "text": r.Text, "annotations": []object{}}}}
	if r.Tool != "" {
		item = object{"type": "function_call", "call_id": "call_" + r.id, "name": r.Tool, "arguments": r.arguments()}
	}
	response := object{"id": "resp_" + r.id, "object": "response", "created_at": 1, "status": "completed", "model": r.model, "output": []object{item},
		"usage": object{"input_tokens": InputTokens, "output_tokens": OutputTokens, "total_tokens": InputTokens + OutputTokens}}
	if !r.stream {
		writeJSON(w, response)
		return
	}
	writeEvents(w,
		object{"type": "response.created", "response": object{"id": response["id"]}},
		object{"type": "response.output_item.done", "output_index": 0, "item": item},
		object{"type": "response.completed", "response": response})
}

func serveChat(w http.ResponseWriter, r reply) {
	message, finish := object{"role": "assistant", "content": r.Text}, "stop"
	if r.Tool != "" {
		call := object{"index": 0, "id": "call_" + r.id, "type": "function", "function": object{"name": r.Tool, "arguments": r.arguments()}}
		message, finish = object{"role": "assistant", "tool_calls": []object{call}}, "tool_calls"
	}
	completion := func(kind string, choice object) object {
		choice["index"] = 0
		out := object{"id": "chatcmpl-" + r.id, "object": kind, "created": 1, "model": r.model, "choices": []object{choice}}
		if choice["finish_reason"] != nil {
			out["usage"] = object{"prompt_tokens": InputTokens, "completion_tokens": OutputTokens, "total_tokens": InputTokens + OutputTokens}
		}
		return out
	}
	if !r.stream {
		writeJSON(w, completion("chat.completion", object{"message": message, "finish_reason": finish}))
		return
	}
	writeEvents(w,
		completion("chat.completion.chunk", object{"delta": message}),
		completion("chat.completion.chunk", object{"delta": object{}, "finish_reason": finish}))
	fmt.Fprint(w, "data: [DONE]\n\n")
}

func serveGemini(w http.ResponseWriter, r reply) {
	part := object{"text": r.Text}
	if r.Tool != "" {
		part = object{"functionCall": object{"name": r.Tool, "args": r.Input}}
	}
	response := object{
		"candidates":    []object{{"content": object{"role": "model", "parts": []object{part}}, "finishReason": "STOP"}},
		"usageMetadata": object{"promptTokenCount": InputTokens, "candidatesTokenCount": OutputTokens, "totalTokenCount": InputTokens + OutputTokens},
	}
	if r.stream {
		writeEvents(w, response)
	} else {
		writeJSON(w, response)
	}
}
