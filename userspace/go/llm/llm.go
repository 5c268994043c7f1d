// SPDX-License-Identifier: MIT

// Package llm counts the tokens of calls to OpenAI's and Anthropic's protocols, as each
// provider does. A call's cost is the tokens that its provider's limit of input, or of all
// tokens, counts. Its output is the tokens that the model generates.
//
//	client := &http.Client{Transport: llm.Count(&leaky.Transport{Bucket: bucket})}
package llm

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"strings"

	"leaky"
)

// This is more than the providers accept. No more of a request or a reply is kept.
const bodyMax = 64 << 20

const statusOverloaded = 529

// Count returns a RoundTripper that sends through transport, which it takes over. Each call
// of a model asks for its estimated tokens, and is charged the true ones. A stream is neither
// delayed nor kept whole. An output that transport.Terms states is reserved in place of max_tokens.
func Count(transport *leaky.Transport) http.RoundTripper {
	terms, onResponse := transport.Terms, transport.OnResponse
	transport.Terms = func(request *http.Request) (asked leaky.Request) {
		if terms != nil {
			asked = terms(request)
		}
		if tokens := tokensOf(request); tokens != nil {
			if asked.Output != 0 || asked.ZeroOutput {
				tokens.output = uint64(asked.Output)
			}
			asked.Cost, asked.Output = tokens.figures()
		}
		asked.ZeroOutput = asked.Output == 0
		return asked
	}
	transport.OnResponse = func(request *http.Request, response *http.Response, turn leaky.Turn) {
		if tokens := tokensOf(request); tokens != nil {
			meter(tokens, response, turn)
		}
		if onResponse != nil {
			onResponse(request, response, turn)
		}
	}
	return counter{transport}
}

type tokensKey struct{}

// tokensOf returns nil for a request that runs no model.
func tokensOf(request *http.Request) *tokens {
	found, _ := request.Context().Value(tokensKey{}).(*tokens)
	return found
}

type counter struct {
	*leaky.Transport
}

func (c counter) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Body == nil || !mayBeJSON(request.Header.Get("Content-Type")) {
		return c.Transport.RoundTrip(request)
	}
	text, err := readObject(request.Body)
	if err != nil {
		request.Body.Close()
		return nil, err
	}

	isAzure := request.Header.Get("Api-Key") != "" || request.URL.Query().Has("api-version") ||
		strings.HasSuffix(leaky.HostKey(request), ".azure.com")
	tokens := estimate(request.URL.Path, parseObject(text), isAzure)
	request = request.Clone(context.WithValue(request.Context(), tokensKey{}, tokens))
	request.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(text), request.Body), request.Body}
	if tokens != nil {
		// The reply must be readable here. The base may still ask for gzip, which it decodes itself.
		request.Header.Del("Accept-Encoding")
	}
	return c.Transport.RoundTrip(request)
}

// readObject reads only the start of a body that is no JSON object, since it is kept while the request waits.
func readObject(body io.Reader) ([]byte, error) {
	var text bytes.Buffer
	_, err := text.ReadFrom(io.LimitReader(body, bytes.MinRead))
	if start := bytes.TrimSpace(text.Bytes()); err == nil && (len(start) == 0 || start[0] == '{') {
		_, err = text.ReadFrom(io.LimitReader(body, bodyMax-bytes.MinRead))
	}
	return text.Bytes(), err
}

// An upload is left unread. curl calls its data a form, unless it is told otherwise.
func mayBeJSON(contentType string) bool {
	contentType = strings.ToLower(contentType)
	return contentType == "" || strings.Contains(contentType, "json") ||
		strings.HasPrefix(contentType, "text/plain") || strings.HasSuffix(contentType, "urlencoded")
}

// meter gives the turn its true figures, now or as the response's body is read.
func meter(tokens *tokens, response *http.Response, turn leaky.Turn) {
	status, contentType := response.StatusCode, strings.ToLower(response.Header.Get("Content-Type"))
	switch isStream := strings.HasPrefix(contentType, "text/event-stream"); {
	case status >= http.StatusMultipleChoices:
		// After any other error of a server's, such as a gateway's timeout, the model may have run.
		if status < http.StatusInternalServerError || status == http.StatusServiceUnavailable || status == statusOverloaded {
			turn.SetOutput(0)
		}
	case response.Body != nil && (isStream || strings.Contains(contentType, "json")):
		response.Body = &meteredBody{body: response.Body, isStream: isStream, tokens: tokens, turn: turn}
	}
}
