// SPDX-License-Identifier: MIT

package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"leaky"
)

// A connection that is refused stays open for this long, so that its client can learn why.
const refusalTime = 2 * time.Second

// A proxy serves the connections that clients make, and then those inside their tunnels.
type proxy struct {
	options
	authority *authority
	upstream  upstream
	pacer     *pacer
	server    http.Server
	tunnels   *tunnelListener
	uid       int // the only user who is served, without --anyone

	log    *log.Logger
	said   sync.Map      // the messages that have been logged
	paced  atomic.Uint64 // the requests that asked for a turn
	active sync.RWMutex  // Each paced request holds it for reading.
}

// A client is what is known of one connection. A request's context has it.
type client struct {
	conn    net.Conn // the TCP connection
	refusal error    // why it is not served
	local   bool     // Its socket is on this host, so its end can be seen.
	// Inside a tunnel these are where every request goes.
	scheme, authority string
}

type clientKey struct{}

func clientOf(request *http.Request) *client {
	return request.Context().Value(clientKey{}).(*client)
}

// The standard library's messages can hold parts of requests.
var noLog = log.New(io.Discard, "", 0)

func newProxy(o options, bucket leaky.Bucket, up upstream, logger *log.Logger) (p *proxy, err error) {
	p = &proxy{options: o, upstream: up, tunnels: newTunnelListener(), uid: os.Geteuid(), log: logger}
	p.pacer = newPacer(o, bucket, up, logger)
	p.server = http.Server{Handler: p, ConnContext: p.connContext, ErrorLog: noLog, ReadHeaderTimeout: connectTimeout}
	p.authority, err = newAuthority()
	return p, err
}

func (p *proxy) serve(listener net.Listener) error {
	go p.server.Serve(p.tunnels)
	return p.server.Serve(listener)
}

// close lets a request whose reply has just been sent end its lease at its true cost.
// One that lingers, such as a WebSocket, is left to the end of the process.
func (p *proxy) close() {
	p.server.Close()
	ended := make(chan struct{})
	go func() {
		p.active.Lock()
		close(ended)
	}()
	select {
	case <-ended:
	case <-time.After(time.Second):
	}
}

func (p *proxy) connContext(ctx context.Context, conn net.Conn) context.Context {
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	if inner, ok := conn.(*tunnel); ok {
		return context.WithValue(ctx, clientKey{}, inner.client)
	}

	uid, err := peerOwner(conn)
	c := &client{conn: conn, local: err == nil}
	if err == nil && uid != p.uid {
		err = fmt.Errorf("the connection is from user %d", uid)
	}
	if err != nil && !p.anyone {
		c.refusal = fmt.Errorf("without --anyone this proxy serves only user %d, and %w", p.uid, err)
		time.AfterFunc(refusalTime, func() { conn.Close() })
	}
	return context.WithValue(ctx, clientKey{}, c)
}

func (p *proxy) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	c := clientOf(request)
	connect := request.Method == http.MethodConnect

	switch {
	case c.refusal != nil:
		p.sayOnce(c.refusal.Error())
		w.Header().Set("Connection", "close")
		refuse(w, http.StatusForbidden, c.refusal)
	case p.to != nil:
		p.serveTarget(w, request)
	case c.authority != "" && !connect:
		request.URL.Scheme, request.URL.Host = c.scheme, c.authority
		p.forward(w, request, true, nil)
	case c.authority == "" && connect:
		p.openTunnel(w, request)
	case c.authority == "" && request.URL.Host != "":
		p.forward(w, request, p.hosts.match(request.URL.Host), nil)
	default:
		refuse(w, http.StatusBadRequest, errors.New("this is a proxy; to use it as a base URL, start it with --to"))
	}
}

func refuse(w http.ResponseWriter, status int, cause error) {
	http.Error(w, "leaky proxy: "+cause.Error(), status)
}

// Many clients show no more than a status, so a cause is logged too. It must hold nothing of a request.
func (p *proxy) sayOnce(message string) {
	if _, said := p.said.LoadOrStore(message, true); !said {
		p.log.Print(message)
	}
}
