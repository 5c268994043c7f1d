// SPDX-License-Identifier: MIT

package llm

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"

	"leaky"
	"leaky/internal/expect"
	"leaky/leakytest"
)

type provider func(*http.Request) *http.Response

func (p provider) RoundTrip(request *http.Request) (*http.Response, error) {
	return p(request), nil
}

const (
	asJSON, asStream = "application/json", "text/event-stream; charset=utf-8"
	chat, messages   = "http://llm.example/v1/chat/completions", "http://llm.example/v1/messages"
	// This is ten tokens by the guess.
	prompt = `"prompt": "0123456789012345678901234567890123456789"`
)

func call(terms leaky.Request, url, question string, status int, contentType string, answer io.Reader) (*leakytest.Bucket, *http.Response) {
	bucket := &leakytest.Bucket{}
	client := http.Client{Transport: Count(&leaky.Transport{
		Bucket: bucket,
		Terms:  func(*http.Request) leaky.Request { return terms },
		Base: provider(func(request *http.Request) *http.Response {
			if sent, _ := io.ReadAll(request.Body); string(sent) != question {
				panic("the request was changed to " + string(sent))
			}
			return &http.Response{StatusCode: status, Header: http.Header{"Content-Type": {contentType}}, Body: io.NopCloser(answer)}
		}),
	})}
	return bucket, expect.Must(client.Post(url, asJSON, strings.NewReader(question)))
}

func figuresOf(bucket *leakytest.Bucket) [4]uint32 {
	turn := bucket.Turns()[0]
	return [4]uint32{turn.Cost, turn.Output, turn.TrueCost, turn.TrueOutput}
}

func TestEachProviderIsCountedItsOwnWay(t *testing.T) {
	const bounded, usage = `{` + prompt + `, "max_tokens": 100}`, `{"usage": {"prompt_tokens": 12, "completion_tokens": 30}}`
	const started = `data: {"type": "message_start", "message": {"usage": {"input_tokens": 7, ` +
		`"cache_creation_input_tokens": 20, "cache_read_input_tokens": 500, "output_tokens": 1}}}` + "\r\n\r\n"

	for title, c := range map[string]struct {
		url, question       string
		status              int
		contentType, answer string
		wanted              [4]uint32 // the estimated cost and output, and then the true ones
	}{
		"OpenAI gives nothing back":  {chat, bounded, 200, asJSON, usage, [4]uint32{100, 100, 100, 30}},
		"a call with no bound":       {chat, `{` + prompt + `}`, 200, asJSON, usage, [4]uint32{10, 1024, 42, 30}},
		"several answers":            {chat, `{"n": 3, "max_completion_tokens": 5}`, 200, asJSON, `{}`, [4]uint32{15, 15, 15, 15}},
		"Azure adds the two":         {chat + "?api-version=1", bounded, 200, asJSON, usage, [4]uint32{110, 100, 110, 30}},
		"embeddings have no output":  {"http://a/v1/embeddings", `{"input": [1, 2, 3]}`, 200, asJSON, `{}`, [4]uint32{3, 0, 3, 0}},
		"a refusal has no output":    {chat, bounded, 429, asJSON, `{}`, [4]uint32{100, 100, 100, 0}},
		"a gateway's timeout may":    {chat, bounded, 504, asJSON, `{}`, [4]uint32{100, 100, 100, 100}},
		"a picture is not its bytes": {chat, `{"input": "data:image/png;base64,AAAA", "max_tokens": 1}`, 200, asJSON, `[`, [4]uint32{1600, 1, 1600, 1}},
		"no model":                   {"http://a/v1/files", bounded, 200, asJSON, usage, [4]uint32{1, 0, 1, 0}},
		"a stream of chat":           {chat, bounded, 200, asStream, "data: " + usage + "\n\ndata: [DONE]\n\n", [4]uint32{100, 100, 100, 30}},
		"running totals, cut short": {chat, bounded, 200, asStream,
			`data: {"choices": [{"delta": {}}], "usage": {"completion_tokens": 3}}` + "\n", [4]uint32{100, 100, 100, 100}},
		"a stream of responses": {"http://a/v1/responses", `{"max_output_tokens": 50}`, 200, asStream,
			`data: {"response": {"usage": {"input_tokens": 60, "output_tokens": 4}}}` + "\n", [4]uint32{50, 50, 64, 4}},
		"Anthropic": {messages, bounded, 200, asJSON,
			`{"type": "message", "usage": {"input_tokens": 7, "output_tokens": 30}}`, [4]uint32{10, 100, 7, 30}},
		"its stream": {messages, bounded, 200, asStream,
			started + `data: {"delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 30}}` + "\n", [4]uint32{10, 100, 27, 30}},
		"its stream, cut short": {messages, bounded, 200, asStream, started, [4]uint32{10, 100, 27, 100}},
		"Haiku 3.5 pays to read": {"http://a/invoke", `{"anthropic_version": "1", "model": "claude-3-5-haiku"}`, 200, asStream,
			started, [4]uint32{1, 1024, 527, 1024}},
	} {
		bucket, response := call(leaky.Request{}, c.url, c.question, c.status, c.contentType, iotest.OneByteReader(strings.NewReader(c.answer)))
		expect.Equal(t, c.answer, string(expect.Must(io.ReadAll(response.Body))))
		if seen := figuresOf(bucket); seen != c.wanted {
			t.Errorf("%s: wanted %v, saw %v", title, c.wanted, seen)
		}
	}
}

func TestAStatedOutputIsReservedAndADecoderNeedNotReachTheEnd(t *testing.T) {
	bucket, response := call(leaky.Request{Output: 40}, chat, `{"max_tokens": 100}`, 200, asJSON,
		strings.NewReader(`{"usage": {"completion_tokens": 30}}`))
	expect.Error(t, nil, json.NewDecoder(response.Body).Decode(new(any)))
	response.Body.Close()
	expect.Equal(t, [4]uint32{100, 40, 100, 30}, figuresOf(bucket))
}

func TestALineThatIsTooLongIsNotKept(t *testing.T) {
	answer := "data: " + strings.Repeat(" ", 4*lineMax) + `{"usage": {"completion_tokens": 30}}` + "\n"
	bucket, response := call(leaky.Request{}, chat, `{"max_tokens": 100}`, 200, asStream, strings.NewReader(answer))
	io.Copy(io.Discard, response.Body)
	expect.Equal(t, [4]uint32{100, 100, 100, 100}, figuresOf(bucket))
}

func TestOnlyAJSONObjectIsKeptWhileItWaits(t *testing.T) {
	rest := strings.Repeat("x", 9999)
	for start, whole := range map[string]bool{"{": true, strings.Repeat(" \n", 999) + "{": true, " [": false, "PK": false} {
		text := expect.Must(readObject(strings.NewReader(start + rest)))
		expect.Equal(t, whole, string(text) == start+rest)
		// The provider checks that all of it arrives.
		call(leaky.Request{}, chat, start+rest, 200, asJSON, strings.NewReader("{}"))
	}
}
