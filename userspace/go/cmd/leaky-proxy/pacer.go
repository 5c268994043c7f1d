// SPDX-License-Identifier: MIT

package main

import (
	"bytes"
	"errors"
	"io"
	"log"
	"net/http"
	"sync/atomic"

	"leaky"
	"leaky/llm"
)

const (
	// A request that gets a 429 is sent again this many times.
	resends = 3
	// For that its body is kept, if it states a length within these bounds for one and for all.
	keptMax    = 1 << 20
	allKeptMax = 32 << 20
	// The 429 is kept as well, in case there is no further turn.
	refusalMax = 64 << 10
)

// A pacer sends each request in a turn, and again in a later one after a 429.
type pacer struct {
	transport http.RoundTripper
	allKept   atomic.Int64
}

func newPacer(o options, bucket leaky.Bucket, base http.RoundTripper, logger *log.Logger) *pacer {
	byHost := o.terms.Key == "" && bucket.TakesKeys()
	transport := &leaky.Transport{Bucket: bucket, Base: base, Timeout: o.timeout, ErrorLog: logger,
		Terms: func(request *http.Request) leaky.Request {
			terms := o.terms
			if byHost {
				terms.Key = leaky.HostKey(request)
			}
			return terms
		}}
	if o.llm {
		return &pacer{transport: llm.Count(transport)}
	}
	return &pacer{transport: transport}
}

func (p *pacer) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Body == nil {
		return p.sendKept(request, nil)
	}
	size := request.ContentLength
	if size < 0 || size > keptMax {
		return p.transport.RoundTrip(request)
	}
	if p.allKept.Add(size) > allKeptMax {
		p.allKept.Add(-size)
		return p.transport.RoundTrip(request)
	}
	defer p.allKept.Add(-size)

	// The spare room lets the read go on to the end, after which the server sees a hang-up.
	body := bytes.NewBuffer(make([]byte, 0, size+bytes.MinRead))
	if _, err := body.ReadFrom(request.Body); err != nil {
		return nil, err
	}
	return p.sendKept(request, body.Bytes())
}

func (p *pacer) sendKept(request *http.Request, body []byte) (*http.Response, error) {
	var refusal *http.Response
	for sent := 0; ; sent++ {
		attempt := *request
		if body != nil {
			attempt.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
			attempt.Body, _ = attempt.GetBody()
		}
		response, err := p.transport.RoundTrip(&attempt)
		var noTurn *leaky.Error
		if refusal != nil && errors.As(err, &noTurn) {
			return refusal, nil
		}
		if err != nil || response.StatusCode != http.StatusTooManyRequests || sent == resends || !keepBody(response) {
			return response, err
		}
		refusal = response
	}
}

// keepBody reads a response's body into memory, which ends its lease, and reports whether
// it could. Either way the body can be read from its start afterwards.
func keepBody(response *http.Response) bool {
	var start bytes.Buffer
	rest := response.Body
	if _, err := io.CopyN(&start, rest, refusalMax); err != io.EOF {
		response.Body = struct {
			io.Reader
			io.Closer
		}{io.MultiReader(&start, rest), rest}
		return false
	}
	rest.Close()
	response.Body = io.NopCloser(&start)
	return true
}
