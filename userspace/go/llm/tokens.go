// SPDX-License-Identifier: MIT

package llm

import (
	"encoding/json"
	"math"
	"strings"
)

// These rules are those of Python's leaky.llm. Requests and replies may hold anything, and
// what cannot be read leaves the estimate in place.

const (
	bytesPerToken = 4
	// A picture, a sound or a file is counted by its content and not by its length. This is a guess.
	mediaTokens = 1600
	// This is the output of a call that sets no bound on it.
	unboundedOutput = 1024
)

var promptFields = []string{"messages", "system", "input", "instructions", "prompt", "tools", "functions", "response_format"}

type object = map[string]any

// tokens is the cost and the output of one call: first its estimates, and then its true figures.
type tokens struct {
	cost, output uint64
	// For Anthropic these are the fields of its usage that make up the cost. For OpenAI it is nil.
	inputs map[string]uint64
}

func (t *tokens) figures() (cost, output uint32) {
	return clamp(t.cost), clamp(t.output)
}

// estimate returns nil for a call that runs no model.
func estimate(path string, body object, isAzure bool) *tokens {
	_, namesVersion := body["anthropic_version"]
	switch {
	case len(body) == 0:
		return nil
	// On the clouds that resell Anthropic's models the path differs, and the body names a version.
	case strings.HasSuffix(path, "/v1/messages") || namesVersion:
		return estimateAnthropic(body)
	case strings.HasSuffix(path, "/completions") || strings.HasSuffix(path, "/responses"):
		n, _ := countIn(body, "n")
		bestOf, _ := countIn(body, "best_of")
		return estimateOpenAI(body, larger(larger(n, bestOf), 1), isAzure)
	case strings.HasSuffix(path, "/embeddings"):
		return estimateOpenAI(body, 0, isAzure)
	}
	return nil
}

// OpenAI counts a call on arrival, even one that fails, and gives nothing back.
func estimateOpenAI(body object, answers uint64, isAzure bool) *tokens {
	most, bounded := countIn(body, "max_completion_tokens", "max_output_tokens", "max_tokens")
	t := &tokens{cost: larger(guessPrompt(body), answers*most), output: answers * most}
	if !bounded {
		t.output = answers * unboundedOutput
	}
	if isAzure {
		t.cost = guessPrompt(body) + t.output
	}
	return t
}

// Anthropic counts the true input and output apart, and most reads of its cache are free.
func estimateAnthropic(body object) *tokens {
	t := &tokens{cost: guessPrompt(body), inputs: map[string]uint64{"input_tokens": 0, "cache_creation_input_tokens": 0}}
	if t.output, _ = countIn(body, "max_tokens"); t.output == 0 {
		t.output = unboundedOutput
	}
	if model, _ := body["model"].(string); strings.Contains(model, "3-5-haiku") {
		t.inputs["cache_read_input_tokens"] = 0
	}
	return t
}

// take reads the body of a reply, or one event of a stream.
func (t *tokens) take(message object) {
	if t.inputs != nil {
		t.takeAnthropic(message)
	} else {
		t.takeOpenAI(message)
	}
}

func (t *tokens) takeOpenAI(message object) {
	usage := usageIn(message, "response")
	prompt, _ := countIn(usage, "prompt_tokens", "input_tokens")
	output, stated := countIn(usage, "completion_tokens", "output_tokens")
	// Whether it counts a call that turns out larger is not documented, so assume that it does.
	t.cost = larger(t.cost, prompt+output)
	if !stated {
		return
	}
	// Some servers put running totals in each chunk of a stream, which may yet be cut short.
	choices, _ := message["choices"].([]any)
	for _, choice := range choices {
		_, isChunk := asObject(choice)["delta"]
		if reason, _ := asObject(choice)["finish_reason"].(string); isChunk && reason == "" {
			output = larger(t.output, output)
		}
	}
	t.output = output
}

func (t *tokens) takeAnthropic(message object) {
	usage := usageIn(message, "message")
	// A stream gives running totals, and an event may leave some of them out.
	var cost uint64
	var changed bool
	for name := range t.inputs {
		if count, stated := countIn(usage, name); stated {
			t.inputs[name], changed = count, true
		}
		cost += t.inputs[name]
	}
	if changed {
		t.cost = cost
	}

	if output, stated := countIn(usage, "output_tokens"); stated {
		if reason, _ := asObject(message["delta"])["stop_reason"].(string); reason == "" && message["type"] != "message" {
			output = larger(t.output, output)
		}
		t.output = output
	}
}

// usageIn looks inside the field wrapper, if the message has one.
func usageIn(message object, wrapper string) object {
	if inner, wrapped := message[wrapper]; wrapped {
		message = asObject(inner)
	}
	return asObject(message["usage"])
}

func guessPrompt(body object) uint64 {
	var size uint64
	for _, name := range promptFields {
		size += sizeOf(body[name])
	}
	return (size + bytesPerToken - 1) / bytesPerToken
}

func sizeOf(value any) (size uint64) {
	if isMedia(value) {
		return mediaTokens * bytesPerToken
	}
	switch value := value.(type) {
	case nil:
	case string:
		size = uint64(len(value))
	case object:
		for name, field := range value {
			size += uint64(len(name)) + sizeOf(field)
		}
	case []any:
		for _, item := range value {
			size += sizeOf(item)
		}
	default:
		// A prompt may be given as the numbers of its tokens.
		size = bytesPerToken
	}
	return size
}

func isMedia(value any) bool {
	if text, ok := value.(string); ok {
		return strings.HasPrefix(text, "data:") && uint(strings.Index(text, ";base64,")) < 100
	}
	part := asObject(value)
	_, hasData := part["data"]
	_, hasFormat := part["format"]
	return hasData && (hasFormat || part["type"] == "base64")
}

func parseObject(text []byte) (parsed object) {
	json.Unmarshal(text, &parsed)
	return parsed
}

func asObject(value any) object {
	found, _ := value.(object)
	return found
}

// countIn returns the first of these fields that is a count. The product of two cannot overflow.
func countIn(source object, names ...string) (count uint64, found bool) {
	for _, name := range names {
		if value, ok := source[name].(float64); ok && value >= 0 && value == math.Trunc(value) {
			return uint64(math.Min(value, math.MaxUint32)), true
		}
	}
	return 0, false
}

func clamp(count uint64) uint32 {
	return uint32(math.Min(float64(count), math.MaxUint32))
}

func larger(a, b uint64) uint64 {
	if a > b {
		return a
	}
	return b
}
