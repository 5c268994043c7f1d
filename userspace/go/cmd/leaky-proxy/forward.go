// SPDX-License-Identifier: MIT

package main

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httputil"
	"regexp"
	"sync"
	"sync/atomic"
	"time"

	"leaky"
)

// A client whose body has not been read is looked for this often.
const hangUpPeriod = 100 * time.Millisecond

// After an upgrade to one of these, a connection would carry further requests that take no turn.
var carriesRequests = regexp.MustCompile(`(?i)\b(h2c?|http|tls)\b`)

// forward sends a request, whose URL is absolute, to its server as it came. If amend is
// not nil, it may change the headers of the reply.
func (p *proxy) forward(w http.ResponseWriter, request *http.Request, paced bool, amend func(http.Header)) {
	var transport http.RoundTripper = p.upstream
	if paced {
		transport = p.pacer
		p.paced.Add(1)
		p.active.RLock()
		defer p.active.RUnlock()
		if carriesRequests.MatchString(request.Header.Get("Upgrade")) {
			request.Header.Del("Upgrade")
			request.Header.Del("HTTP2-Settings")
		}
	}

	var body *watchedBody
	if request.ProtoMajor == 1 && request.ContentLength != 0 {
		ctx, cancel := context.WithCancel(request.Context())
		defer cancel()
		request = request.WithContext(ctx)
		body = &watchedBody{ReadCloser: request.Body}
		request.Body = body
		if c := clientOf(request); c.local {
			go c.cancelOnHangUp(ctx, cancel, body)
		}
	}

	// The standard library would otherwise add X-Forwarded-For, its own name and a guess at a type.
	request.RemoteAddr = ""
	if request.Header["User-Agent"] == nil {
		request.Header.Set("User-Agent", "")
	}
	w.Header()["Content-Type"] = nil
	// ReverseProxy does not close the body of a 101 that it rejects, and that body has the lease.
	var reply io.Closer = http.NoBody
	defer func() { reply.Close() }()
	(&httputil.ReverseProxy{
		Director:      func(*http.Request) {},
		Transport:     transport,
		FlushInterval: -1,
		BufferPool:    &buffers,
		ErrorLog:      noLog,
		ErrorHandler:  p.fail,
		ModifyResponse: func(response *http.Response) error {
			reply = response.Body
			if amend != nil {
				amend(response.Header)
			}
			// To keep the connection, the server would drop the rest of the body before it replied.
			if body != nil && !body.ended.Load() && response.StatusCode != http.StatusSwitchingProtocols {
				response.Header.Set("Connection", "close")
			}
			return nil
		},
	}).ServeHTTP(w, request)
}

type watchedBody struct {
	io.ReadCloser
	ended atomic.Bool
}

func (b *watchedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err != nil {
		b.ended.Store(true)
	}
	return n, err
}

// In HTTP/1 a hang-up comes behind the body, so the server sees none until that has been read.
func (c *client) cancelOnHangUp(ctx context.Context, cancel context.CancelFunc, body *watchedBody) {
	ticker := time.NewTicker(hangUpPeriod)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		if body.ended.Load() {
			return
		}
		if _, err := peerOwner(c.conn); err == errNoPeer {
			cancel()
		}
	}
}

// fail answers a request that has no reply from its server.
func (p *proxy) fail(w http.ResponseWriter, request *http.Request, err error) {
	var noTurn *leaky.Error
	if !errors.As(err, &noTurn) {
		if isBadCertificate(err) {
			p.sayOnce("a server's certificate could not be verified, so its request got a 502 and was not sent")
		}
		refuse(w, http.StatusBadGateway, err)
		return
	}

	if noTurn.RetryAfter > 0 {
		w.Header().Set("Retry-After", fmt.Sprint(int64(math.Ceil(noTurn.RetryAfter.Seconds()))))
	}
	if !p.quiet && !errors.Is(err, context.Canceled) {
		p.sayOnce(noTurn.Error() + ", so a request got a 503 and was not sent")
	}
	refuse(w, http.StatusServiceUnavailable, noTurn)
}

func isBadCertificate(err error) bool {
	return errors.As(err, &x509.UnknownAuthorityError{}) || errors.As(err, &x509.HostnameError{}) ||
		errors.As(err, &x509.CertificateInvalidError{})
}

type bufferPool struct {
	pool sync.Pool
}

const bufferSize = 32 << 10

var buffers = bufferPool{sync.Pool{New: func() any { return new([bufferSize]byte) }}}

func (b *bufferPool) Get() []byte       { return b.pool.Get().(*[bufferSize]byte)[:] }
func (b *bufferPool) Put(buffer []byte) { b.pool.Put((*[bufferSize]byte)(buffer)) }
