// SPDX-License-Identifier: MIT

package main

import (
	"bufio"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"sync"
)

// This is the first byte that a TLS client sends.
const tlsHandshake = 0x16

// A tunnel is a connection after its CONNECT. Its first bytes may have been read already.
type tunnel struct {
	net.Conn
	reader *bufio.Reader
	client *client // It is set if the requests inside are served.
}

func (t *tunnel) Read(p []byte) (int, error) {
	if t.reader.Buffered() > 0 {
		return t.reader.Read(p)
	}
	return t.Conn.Read(p)
}

func (t *tunnel) CloseWrite() error {
	return closeWrite(t.Conn)
}

// Both a TCP and a TLS connection can do this.
func closeWrite(conn net.Conn) error {
	return conn.(interface{ CloseWrite() error }).CloseWrite()
}

// openTunnel answers a CONNECT. For a host that is paced the proxy stands in for the server,
// since one tunnel can carry any number of requests. Any other is tunnelled unread.
func (p *proxy) openTunnel(w http.ResponseWriter, request *http.Request) {
	authority := request.URL.Host
	if request.URL.Hostname() == "" || request.URL.Port() == "" {
		refuse(w, http.StatusBadRequest, errors.New("CONNECT needs a host and a port"))
		return
	}
	if p.hosts.match(authority) {
		if inner := acceptTunnel(w); inner != nil {
			p.intercept(inner, *clientOf(request), authority)
		}
		return
	}

	server, err := p.upstream.dial(request.Context(), authority)
	if err != nil {
		refuse(w, http.StatusBadGateway, err)
		return
	}
	defer server.Close()
	if inner := acceptTunnel(w); inner != nil {
		defer inner.Close()
		splice(inner, server)
	}
}

// acceptTunnel returns nil if the client has gone.
func acceptTunnel(w http.ResponseWriter) *tunnel {
	conn, buffers, err := w.(http.Hijacker).Hijack()
	if err != nil {
		return nil
	}
	// A failure here shows at the next read.
	io.WriteString(conn, "HTTP/1.1 200 Connection established\r\n\r\n")
	return &tunnel{Conn: conn, reader: buffers.Reader}
}

func splice(a, b net.Conn) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		pass(a, b)
	}()
	pass(b, a)
	<-done
}

func pass(to, from net.Conn) {
	if _, err := io.Copy(to, from); err != nil {
		to.Close()
	} else {
		closeWrite(to)
	}
}

// intercept hands a tunnel to the server. Some clients also tunnel plain HTTP, and whatever
// is neither gets an error there.
func (p *proxy) intercept(inner *tunnel, c client, authority string) {
	c.scheme, c.authority = "http", authority
	inner.client = &c
	first, err := inner.reader.Peek(1)
	if err != nil {
		inner.Close()
		return
	}
	if first[0] != tlsHandshake {
		p.tunnels.add(inner)
		return
	}

	c.scheme = "https"
	secure := tls.Server(inner, &tls.Config{
		// The streams of HTTP/2 share one window, so an upload that waits for its turn could
		// stall one that has it. Only a client that offers nothing else gets that version.
		NextProtos:             []string{"http/1.1", "h2"},
		SessionTicketsDisabled: true,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
			return p.authority.issue(hostKey(authority))
		},
	})
	if err := secure.Handshake(); err != nil {
		p.sayOnce("a client broke off its TLS handshake; it may not trust the proxy's authority, " +
			"which is in the file that $SSL_CERT_FILE names")
		secure.Close()
		return
	}
	p.tunnels.add(secure)
}

// A tunnelListener lets the one http.Server serve the connections inside tunnels too.
type tunnelListener struct {
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once
}

func newTunnelListener() *tunnelListener {
	return &tunnelListener{conns: make(chan net.Conn), closed: make(chan struct{})}
}

func (l *tunnelListener) add(conn net.Conn) {
	select {
	case l.conns <- conn:
	case <-l.closed:
		conn.Close()
	}
}

func (l *tunnelListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *tunnelListener) Close() error {
	l.once.Do(func() { close(l.closed) })
	return nil
}

func (l *tunnelListener) Addr() net.Addr {
	return &net.TCPAddr{}
}
