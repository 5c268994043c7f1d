// SPDX-License-Identifier: MIT

package leaky

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"log"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"
	"unicode"
)

// Where hosts share no key of their own, one of them stops the others for no longer than this.
const maxHoldOfManyHosts = 300 * time.Second

// A Transport is an http.RoundTripper that takes a turn for each request, and so for each
// redirect and each time that Base sends it again. It reports each reply to the bucket.
// Without a turn, nothing is sent. The lease lasts until the response's body has been read
// or closed, or the request's context has ended.
//
// Only Bucket must be set. Do not copy or change a Transport once it is in use.
type Transport struct {
	Bucket Bucket
	// Base sends the requests; nil means http.DefaultTransport. It should not cap its
	// connections, or requests that waited for one after their turns would go out together.
	Base http.RoundTripper
	// Terms gives a request's cost, key and so on; nil asks for a turn of cost 1.
	Terms func(*http.Request) Request
	// Timeout is the longest wait for each turn; zero leaves that to the request's context.
	Timeout time.Duration
	// OnResponse is called when the headers have come. It may set the turn's true cost and
	// output, or replace the body with one that does so by its end or when it is closed.
	// The end of the request's context closes that body, even during a Read.
	OnResponse func(*http.Request, *http.Response, Turn)
	// NoFollow stops replies from being reported.
	NoFollow bool
	// MaxHold bounds what a reply can cause. Zero means the bucket's max-stall, but 300 s
	// once requests without a key have gone to a second host.
	MaxHold time.Duration
	// ErrorLog gets what is no reason to fail a request; nil means the standard logger.
	ErrorLog *log.Logger

	mu        sync.Mutex // It guards the fields below.
	firstHost string
	manyHosts bool
	logged    map[string]bool
}

// RoundTrip implements http.RoundTripper.
func (t *Transport) RoundTrip(request *http.Request) (*http.Response, error) {
	var terms Request
	if t.Terms != nil {
		terms = t.Terms(request)
	}
	turn, err := t.takeTurn(request.Context(), terms)
	if err != nil {
		if request.Body != nil {
			request.Body.Close()
		}
		return nil, err
	}
	e := &exchange{transport: t, request: request, terms: terms, turn: turn}
	e.ctx, e.cancel = context.WithCancel(request.Context())
	// The body takes the lease over. Until then an error or a panic must end it.
	handedOver := false
	defer func() {
		if !handedOver {
			e.end()
		}
	}()

	base := t.Base
	if base == nil {
		base = http.DefaultTransport
	}
	maxHold := t.maxHold(request, terms.Key)
	response, err := e.send(base)
	if err != nil {
		return nil, err
	}
	if !t.NoFollow {
		t.follow(e.turn, response, maxHold)
	}
	if t.OnResponse != nil {
		t.OnResponse(request, response, e.turn)
	}
	if response.Body == nil || response.Body == http.NoBody {
		return response, nil
	}

	response.Body, handedOver = e.handOver(response), true
	return response, nil
}

// CloseIdleConnections passes that call of an http.Client on to Base.
func (t *Transport) CloseIdleConnections() {
	(&http.Client{Transport: t.Base}).CloseIdleConnections()
}

func (t *Transport) takeTurn(ctx context.Context, terms Request) (Turn, error) {
	if t.Timeout != 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, t.Timeout)
		defer cancel()
	}
	return t.Bucket.Turn(ctx, terms)
}

func (t *Transport) maxHold(request *http.Request, key string) time.Duration {
	if t.MaxHold != 0 || key != "" {
		return t.MaxHold
	}
	host := HostKey(request)
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.firstHost == "" {
		t.firstHost = host
	}
	if t.manyHosts = t.manyHosts || host != t.firstHost; t.manyHosts {
		return maxHoldOfManyHosts
	}
	return 0
}

func (t *Transport) follow(turn Turn, response *http.Response, maxHold time.Duration) {
	reply, err := ParseReply(response.StatusCode, response.Header)
	if err != nil {
		t.logOnce("unreadable", fmt.Errorf("in a server's reply, %w", err))
	}
	reply.MaxHold = maxHold
	if err := turn.Follow(reply); err != nil {
		t.logOnce("follow", err)
	}
}

func (t *Transport) end(turn Turn) {
	if err := turn.End(); err != nil {
		t.logOnce("end", err)
	}
}

func (t *Transport) logOnce(kind string, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.logged[kind] {
		return
	}
	if t.logged == nil {
		t.logged = map[string]bool{}
	}
	t.logged[kind] = true
	if t.ErrorLog != nil {
		t.ErrorLog.Print(err)
	} else {
		log.Print("leaky: ", err)
	}
}

// HostKey gives one key to every spelling of a request's host: the name in its Host or
// else its URL, in lower case and ASCII, with no port or final dot.
func HostKey(request *http.Request) string {
	authority := request.Host
	if authority == "" {
		authority = request.URL.Host
	}
	host := strings.ToLower((&url.URL{Host: authority}).Hostname())
	if strings.IndexFunc(host, func(r rune) bool { return r > unicode.MaxASCII }) >= 0 {
		host = hostAsSent(host)
	}
	host = strings.TrimSuffix(host, ".")
	// No longer name resolves, and the client says so better than a refused key would.
	return host[greatest(len(host)-keyMax, 0):]
}

// The standard library gives a name its xn-- form only as it writes a request.
func hostAsSent(host string) string {
	var wire bytes.Buffer
	(&http.Request{URL: &url.URL{Host: host}}).Write(&wire)
	if sent, err := http.ReadRequest(bufio.NewReader(&wire)); err == nil {
		return sent.Host
	}
	return host
}
