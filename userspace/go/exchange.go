// SPDX-License-Identifier: MIT

package leaky

import (
	"context"
	"crypto/tls"
	"io"
	"net/http"
	"net/http/httptrace"
	"sync"
	"sync/atomic"
)

// An exchange is one request of a Transport, from its first turn to the end of its reply.
type exchange struct {
	transport *Transport
	request   *http.Request
	terms     Request
	ctx       context.Context // It is the request's, but also ends with the exchange.
	cancel    context.CancelFunc
	spent     atomic.Bool // The request has been written in the current turn.

	mu       sync.Mutex // It guards the fields below, which no longer change once returned is set.
	turn     Turn
	noTurn   error // why the request could not be sent again
	returned bool
}

// send watches for repeats. net/http sends a request again by itself, many times over, if a
// reused connection closes before any reply or if HTTP/2 refuses its stream.
func (e *exchange) send(base http.RoundTripper) (*http.Response, error) {
	traced := e.request.WithContext(httptrace.WithClientTrace(e.ctx, &httptrace.ClientTrace{
		WroteHeaders: func() { e.spent.Store(true) },
		// GetConn comes earlier, but HTTP/2 calls it with the lock of all its connections held.
		GotConn: e.renewTurn,
	}))
	response, err := base.RoundTrip(traced)

	e.mu.Lock()
	defer e.mu.Unlock()
	e.returned = true
	if err != nil && e.noTurn != nil {
		return nil, e.noTurn
	}
	if err == nil && response.Request == traced {
		response.Request = e.request
	}
	return response, err
}

// renewTurn makes a repeat wait for a turn of its own, and stops it if there is none.
func (e *exchange) renewTurn(got httptrace.GotConnInfo) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.returned || !e.spent.Load() {
		return
	}
	e.transport.end(e.turn)
	turn, err := e.transport.takeTurn(e.ctx, e.terms)
	if err == nil {
		e.turn = turn
		e.spent.Store(false)
		return
	}

	e.noTurn = err
	e.cancel()
	// HTTP/1 starts to write before it looks at the context. Its connection is not shared.
	if secure, ok := got.Conn.(*tls.Conn); !ok || secure.ConnectionState().NegotiatedProtocol != "h2" {
		got.Conn.Close()
	}
}

func (e *exchange) end() {
	e.transport.end(e.turn)
	e.cancel()
}

// handOver returns a body for the response that ends the exchange.
func (e *exchange) handOver(response *http.Response) io.ReadCloser {
	body := &leasedBody{body: response.Body, exchange: e}
	if writer, ok := response.Body.(io.Writer); ok && response.StatusCode == http.StatusSwitchingProtocols {
		return leasedConnection{body, writer}
	}
	// A caller that cancels need not close the body. Closing it lets it set the true cost first.
	if ctx := e.request.Context(); ctx.Done() != nil {
		go func() {
			if <-e.ctx.Done(); ctx.Err() != nil {
				body.cancelled.Store(true)
				body.Close()
			}
		}()
	}
	return body
}

type leasedBody struct {
	body      io.ReadCloser
	exchange  *exchange
	cancelled atomic.Bool // The end of the context has closed it.
	closing   sync.Once
}

func (b *leasedBody) Read(p []byte) (int, error) {
	n, err := b.body.Read(p)
	if err != nil {
		b.exchange.end()
		if err != io.EOF && b.cancelled.Load() {
			err = b.exchange.request.Context().Err()
		}
	}
	return n, err
}

func (b *leasedBody) Close() (err error) {
	b.closing.Do(func() {
		defer b.exchange.end()
		err = b.body.Close()
	})
	return err
}

// The body of a 101 is the connection itself, as for a WebSocket. It outlives the context.
type leasedConnection struct {
	*leasedBody
	io.Writer
}
