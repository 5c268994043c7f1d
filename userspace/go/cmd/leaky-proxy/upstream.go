// SPDX-License-Identifier: MIT

package main

import (
	"bufio"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"
)

const connectTimeout = 30 * time.Second

// An upstream is the way to the servers: whom to trust, and which proxy to go through.
type upstream struct {
	*http.Transport
}

func newUpstream(roots *x509.CertPool, proxy func(*http.Request) (*url.URL, error)) upstream {
	return upstream{&http.Transport{
		Proxy:                 proxy,
		DialContext:           (&net.Dialer{Timeout: connectTimeout}).DialContext,
		TLSClientConfig:       &tls.Config{RootCAs: roots},
		TLSHandshakeTimeout:   connectTimeout,
		ForceAttemptHTTP2:     true,
		DisableCompression:    true,
		MaxIdleConns:          256,
		MaxIdleConnsPerHost:   256,
		IdleConnTimeout:       90 * time.Second,
		ExpectContinueTimeout: time.Second,
	}}
}

// RoundTrip gives an upgrade a connection of its own in HTTP/1, since HTTP/2 has no upgrades.
func (up upstream) RoundTrip(request *http.Request) (*http.Response, error) {
	transport := up.Transport
	if request.Header.Get("Upgrade") != "" {
		transport = transport.Clone()
		transport.ForceAttemptHTTP2, transport.TLSClientConfig.NextProtos = false, nil
		transport.DisableKeepAlives = true
	}
	return transport.RoundTrip(request)
}

// trustedRoots has the authorities that any client's variable names. SSL_CERT_FILE replaces
// the system's, where Go alone would still read the system's directory.
func trustedRoots() (roots *x509.CertPool, err error) {
	if file := os.Getenv("SSL_CERT_FILE"); file == "" || os.Getenv("SSL_CERT_DIR") != "" {
		if roots, err = x509.SystemCertPool(); err != nil {
			return nil, err
		}
	} else if roots = x509.NewCertPool(); !roots.AppendCertsFromPEM(readFirst(file)) {
		return nil, fmt.Errorf("SSL_CERT_FILE: no certificate can be read from %q", file)
	}
	for _, name := range append([]string{nodeVariable}, bundleVariables...) {
		roots.AppendCertsFromPEM(readFirst(os.Getenv(name)))
	}
	return roots, nil
}

// upstreamFromEnvironment does what the command would have done without this proxy, which
// listens at address.
func upstreamFromEnvironment(o options, address string) (upstream, error) {
	roots, err := trustedRoots()
	if err != nil {
		return upstream{}, err
	}

	// Go knows no all_proxy, and prefers capitals, where curl and most others do not.
	for _, name := range []string{"http_proxy", "https_proxy"} {
		proxy := firstVariable(name, "all_proxy")
		os.Setenv(strings.ToUpper(name), strings.Replace(proxy, "socks5h://", "socks5://", 1))
		if err := checkProxy(os.Getenv(strings.ToUpper(name)), o, address); err != nil {
			return upstream{}, fmt.Errorf("the proxy that %s or all_proxy already names %w", name, err)
		}
	}
	os.Setenv("NO_PROXY", firstVariable("no_proxy"))

	if o.to != nil && isOwn(o.to, address) {
		return upstream{}, errors.New("--to is this proxy's own address")
	}
	return newUpstream(roots, http.ProxyFromEnvironment), nil
}

func firstVariable(names ...string) string {
	for _, name := range names {
		for _, value := range []string{os.Getenv(name), os.Getenv(strings.ToUpper(name))} {
			if value != "" {
				return value
			}
		}
	}
	return ""
}

// Go would go past a proxy that it cannot read, in silence. The text may hold a password.
func checkProxy(text string, o options, address string) error {
	if text == "" {
		return nil
	}
	if !strings.Contains(text, "://") {
		text = "http://" + text
	}
	switch proxy, err := url.Parse(text); {
	case err != nil || proxy.Hostname() == "" || strings.HasSuffix(withPort(&url.URL{Scheme: proxy.Scheme}), ":"):
		return errors.New("is not an http, https or socks5 URL")
	case isOwn(proxy, address):
		return errors.New("is this proxy's own address; unset it")
	case proxy.Scheme == "socks5" && o.hosts != nil:
		return errors.New("is SOCKS, through which other hosts cannot be tunnelled; leave out --host")
	}
	return nil
}

func isOwn(u *url.URL, address string) bool {
	return strings.Replace(withPort(u), "localhost:", "127.0.0.1:", 1) == address
}

// dial opens a tunnel to an authority, whose bytes are not read here.
func (up upstream) dial(ctx context.Context, authority string) (net.Conn, error) {
	proxy, err := up.Proxy(&http.Request{URL: &url.URL{Scheme: "https", Host: authority}})
	if err != nil {
		return nil, err
	}
	if proxy == nil {
		return up.DialContext(ctx, "tcp", authority)
	}

	conn, err := up.DialContext(ctx, "tcp", withPort(proxy))
	if err != nil {
		return nil, err
	}
	if proxy.Scheme == "https" {
		conn = tls.Client(conn, &tls.Config{RootCAs: up.TLSClientConfig.RootCAs, ServerName: proxy.Hostname()})
	}
	tunnel, err := askForTunnel(conn, authority, proxy.User)
	if err != nil {
		conn.Close()
	}
	return tunnel, err
}

func askForTunnel(conn net.Conn, authority string, user *url.Userinfo) (net.Conn, error) {
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: authority}, Host: authority,
		Header: http.Header{}}
	if user != nil {
		password, _ := user.Password()
		request.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
	conn.SetDeadline(time.Now().Add(connectTimeout))
	defer conn.SetDeadline(time.Time{})
	if err := request.Write(conn); err != nil {
		return nil, err
	}
	reader := bufio.NewReader(conn)
	response, err := http.ReadResponse(reader, request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the next proxy answered %s", response.Status)
	}
	return &tunnel{Conn: conn, reader: reader}, nil
}
