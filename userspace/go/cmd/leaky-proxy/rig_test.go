// SPDX-License-Identifier: MIT

package main

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"leaky/internal/expect"
	"leaky/leakytest"
)

// A rig is a client, a proxy on the stand-in, and a server that speaks TLS and HTTP/2.
type rig struct {
	*testing.T
	bucket   *leakytest.Bucket
	server   *httptest.Server
	received atomic.Int32
	proxy    *proxy
	address  string
	client   *http.Client

	mu     sync.Mutex
	logged bytes.Buffer
}

func newRig(t *testing.T, handler http.HandlerFunc) *rig {
	r := &rig{T: t, bucket: &leakytest.Bucket{}}
	r.server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		r.received.Add(1)
		if handler != nil {
			handler(w, request)
		}
	}))
	r.server.EnableHTTP2, r.server.Config.ErrorLog = true, noLog
	r.server.TLS = &tls.Config{NextProtos: []string{"h2", "http/1.1"}}
	r.server.StartTLS()
	t.Cleanup(r.server.Close)
	return r
}

// prepare makes the proxy, which a test may alter before it calls serve.
func (r *rig) prepare(args ...string) *rig {
	o, _, err := parseOptions(append(args, "bucket"))
	expect.Error(r, nil, err)
	direct := func(*http.Request) (*url.URL, error) { return nil, nil }
	r.proxy = expect.Must(newProxy(o, r.bucket, newUpstream(poolOf(r.server.Certificate()), direct), log.New(r, "", 0)))
	return r
}

func (r *rig) serve() *rig {
	listener := expect.Must(net.Listen("tcp", r.proxy.listen))
	go r.proxy.serve(listener)
	r.Cleanup(r.proxy.close)
	r.address = listener.Addr().String()

	transport := &http.Transport{ForceAttemptHTTP2: true, DisableCompression: true,
		TLSClientConfig: &tls.Config{RootCAs: poolOf(r.proxy.authority.certificate, r.server.Certificate())}}
	if r.proxy.to == nil {
		transport.Proxy = http.ProxyURL(&url.URL{Scheme: "http", Host: r.address})
	}
	r.client = &http.Client{Transport: transport}
	return r
}

func (r *rig) start(args ...string) *rig {
	return r.prepare(args...).serve()
}

func poolOf(certificates ...*x509.Certificate) *x509.CertPool {
	pool := x509.NewCertPool()
	for _, certificate := range certificates {
		pool.AddCert(certificate)
	}
	return pool
}

// Write takes the proxy's log.
func (r *rig) Write(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.logged.Write(p)
}

func (r *rig) said() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.logged.String()
}

// summary gives a response as "200 BODY".
func summary(response *http.Response, err error) string {
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	return response.Status[:4] + string(expect.Must(io.ReadAll(response.Body)))
}

func (r *rig) get(url string) string {
	return summary(r.client.Get(url))
}

// send writes text to the proxy on a connection of its own.
func (r *rig) send(text string) net.Conn {
	conn := expect.Must(net.Dial("tcp", r.address))
	r.Cleanup(func() { conn.Close() })
	io.WriteString(conn, text)
	return conn
}

// endedTurns waits for the leases, which may end just after the client has had its reply.
func (r *rig) endedTurns() []leakytest.Record {
	for ; ; time.Sleep(time.Millisecond) {
		turns, ended := r.bucket.Turns(), true
		for _, turn := range turns {
			ended = ended && turn.Ended
		}
		if ended {
			return turns
		}
	}
}
