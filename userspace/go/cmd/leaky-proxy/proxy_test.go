// SPDX-License-Identifier: MIT

package main

import (
	"bufio"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"leaky"
	"leaky/internal/expect"
	"leaky/leakytest"
)

func echo(w http.ResponseWriter, request *http.Request) {
	body, _ := io.ReadAll(request.Body)
	fmt.Fprintf(w, "%s %s %s", request.Proto, request.RequestURI, body)
}

func readResponse(conn net.Conn) string {
	return summary(http.ReadResponse(bufio.NewReader(conn), nil))
}

func TestEachRequestOfATunnelHasATurnWithTheTermsAndItsHostAsKey(t *testing.T) {
	r := newRig(t, echo)
	r.bucket.Keyed = true
	r.start("--cost=5", "--output=0", "--priority=1")
	for i := 0; i < 3; i++ {
		expect.Equal(t, "200 HTTP/2.0 /a%2Fb?c;d=%zz ", r.get(r.server.URL+"/a%2Fb?c;d=%zz"))
	}
	wanted := leakytest.Record{Request: leaky.Request{Cost: 5, ZeroOutput: true, Priority: leaky.High, Key: "127.0.0.1"},
		TrueCost: 5, Replies: []leaky.Reply{{}}, Ended: true}
	expect.Equal(t, []leakytest.Record{wanted, wanted, wanted}, r.endedTurns())
	expect.Equal(t, "", r.said())
}

func TestPlainHTTPIsPacedInOrOutOfATunnelAndNoHeaderIsAdded(t *testing.T) {
	plain := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		w.Header()["Content-Type"] = nil
		fmt.Fprint(w, request.Header)
	}))
	defer plain.Close()
	r, host := newRig(t, nil), plain.Listener.Addr().String()
	r.bucket.Keyed = true
	r.start("--key=a%20b")

	response := expect.Must(http.ReadResponse(bufio.NewReader(r.send(
		"GET "+plain.URL+" HTTP/1.1\r\nHost: "+host+"\r\nProxy-Authorization: secret\r\nAuthorization: kept\r\n\r\n")), nil))
	expect.Equal(t, nil, response.Header["Content-Type"])
	expect.Equal(t, "200 map[Authorization:[kept]]", summary(response, nil))

	conn := r.send("CONNECT " + host + " HTTP/1.1\r\n\r\nGET / HTTP/1.0\r\n\r\n")
	expect.Match(t, `(?s)^HTTP/1.1 200.*HTTP/1.0 200.*map\[\]$`, string(expect.Must(io.ReadAll(conn))))
	turns := r.endedTurns()
	expect.Equal(t, []any{2, "a b"}, []any{len(turns), turns[1].Key})
}

func TestWhatIsNotHTTPDoesNotPassATunnelToAPacedHost(t *testing.T) {
	r := newRig(t, nil).start()
	conn := r.send("CONNECT " + r.server.Listener.Addr().String() + " HTTP/1.1\r\n\r\nSSH-2.0-client\r\n")
	expect.Match(t, `(?s)^HTTP/1.1 200.*400 Bad Request`, string(expect.Must(io.ReadAll(conn))))
	expect.Equal(t, 0, r.received.Load())
}

func TestOtherHostsAreTunnelledUnread(t *testing.T) {
	r := newRig(t, nil).start("--host=*.example.com")
	response := expect.Must(r.client.Get(r.server.URL))
	expect.Equal(t, r.server.Certificate().Raw, response.TLS.PeerCertificates[0].Raw)
	expect.Equal(t, "200 ", summary(response, nil))
	expect.Equal(t, nil, r.bucket.Turns())
}

func TestAProxyThatWasSetIsUsedForBothKindsOfHost(t *testing.T) {
	for host, turns := range map[string]int{"127.0.0.1": 1, "other.example": 0} {
		r := newRig(t, nil).prepare("--host=" + host)
		// The next proxy only tunnels, and notes who asked.
		next, users := newRig(t, nil).prepare("--host=none.example"), make(chan string, 1)
		next.proxy.server.Handler = http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			users <- request.Header.Get("Proxy-Authorization")
			next.proxy.ServeHTTP(w, request)
		})
		r.proxy.upstream.Proxy = http.ProxyURL(&url.URL{Scheme: "http", User: url.UserPassword("a", "b"), Host: next.serve().address})

		expect.Equal(t, "200 ", r.serve().get(r.server.URL))
		expect.Equal(t, "Basic YTpi", <-users)
		expect.Equal(t, turns, len(r.endedTurns()))
	}
}

func TestABadCertificateIsRefusedWithItsCause(t *testing.T) {
	r := newRig(t, nil).prepare()
	r.proxy.upstream.TLSClientConfig.RootCAs = poolOf()
	expect.Match(t, `^502 .*unknown authority`, r.serve().get(r.server.URL+"/secret"))
	expect.Match(t, `^a server's certificate could not be verified[^/]*$`, r.said())

	other := newRig(t, nil).start()
	expect.Match(t, `^502 .*not localhost`, other.get(strings.Replace(other.server.URL, "127.0.0.1", "localhost", 1)))
	expect.Equal(t, 0, r.received.Load()+other.received.Load())
}

func TestAnotherUserIsRefusedUnlessAnyoneIsServed(t *testing.T) {
	r := newRig(t, nil).prepare()
	r.proxy.uid++
	expect.Match(t, "Forbidden", r.serve().get(r.server.URL))
	expect.Match(t, `^403 .*is from user \d+`, r.get("http://"+r.server.Listener.Addr().String()))
	expect.Match(t, `^without --anyone [^\n]*\n$`, r.said())
	expect.Equal(t, 0, len(r.bucket.Turns())+int(r.received.Load()))

	r.prepare("--anyone").proxy.uid++
	expect.Equal(t, "200 ", r.serve().get(r.server.URL))
}

func TestAnotherUserCannotKeepAConnection(t *testing.T) {
	r := newRig(t, nil).prepare()
	r.proxy.uid++
	r.serve()
	for _, conn := range []net.Conn{
		r.send("POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 1\r\n\r\n"), r.send("OPTIONS * HTTP/1.1\r\nHost: a\r\n\r\n"),
	} {
		conn.SetDeadline(time.Now().Add(time.Minute))
		_, err := io.ReadAll(conn)
		expect.Error(t, nil, err)
	}
}

// The kernel says that a closed socket is root's.
func TestAConnectionThatIsClosedAlreadyHasNoOwner(t *testing.T) {
	listener := expect.Must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	near, far := expect.Must(net.Dial("tcp", listener.Addr().String())), expect.Must(listener.Accept())
	defer far.Close()
	expect.Equal(t, os.Geteuid(), expect.Must(peerOwner(far)))
	near.Close()
	_, err := peerOwner(far)
	expect.Error(t, errNoPeer, err)
}

func TestWithoutATurnTheClientGetsA503(t *testing.T) {
	r := newRig(t, nil)
	r.bucket.Before = func(context.Context, leaky.Request) error {
		return &leaky.Error{Bucket: "api", Err: leaky.ErrNotFree, RetryAfter: 1500 * time.Millisecond}
	}
	response := expect.Must(r.start().client.Get(r.server.URL))
	expect.Equal(t, "2", response.Header.Get("Retry-After"))
	expect.Equal(t, "503 leaky proxy: bucket api: no turn is free\n", summary(response, nil))
	r.get(r.server.URL)
	expect.Equal(t, "bucket api: no turn is free, so a request got a 503 and was not sent\n", r.said())
	expect.Equal(t, 0, r.received.Load())
}

func TestA429IsSentAgainIfItsBodyWasKept(t *testing.T) {
	for _, c := range []struct {
		refusals, turns, size int
		wanted                string
		sent                  int32
	}{
		{refusals: 2, turns: 9, size: 3, wanted: "200 3", sent: 3},
		{refusals: 9, turns: 9, size: 0, wanted: "429 0", sent: 1 + resends},
		{refusals: 9, turns: 2, size: 3, wanted: "429 3", sent: 2},
		{refusals: 1, turns: 9, size: keptMax, wanted: fmt.Sprint("200 ", keptMax), sent: 2},
		{refusals: 1, turns: 9, size: keptMax + 1, wanted: fmt.Sprint("429 ", keptMax+1), sent: 1},
	} {
		c := c
		var r *rig
		r = newRig(t, func(w http.ResponseWriter, request *http.Request) {
			size, _ := io.Copy(io.Discard, request.Body)
			if int(r.received.Load()) <= c.refusals {
				w.Header().Set("Retry-After", "7")
				w.WriteHeader(http.StatusTooManyRequests)
			}
			fmt.Fprint(w, size)
		})
		r.bucket.Before = func(context.Context, leaky.Request) error {
			if len(r.bucket.Turns()) == c.turns {
				return leaky.ErrTimedOut
			}
			return nil
		}
		expect.Equal(t, c.wanted, summary(r.start().client.Post(r.server.URL, "text/plain", strings.NewReader(strings.Repeat("x", c.size)))))
		turns := r.endedTurns()
		expect.Equal(t, []int32{c.sent, c.sent}, []int32{r.received.Load(), int32(len(turns))})
		expect.Equal(t, []leaky.Reply{{Refused: true, RetryAfter: 7 * time.Second}}, turns[0].Replies)
	}
}

func TestAClientThatHangsUpGivesUpItsPlace(t *testing.T) {
	for _, rest := range []string{"\r\n", "Content-Length: 1\r\n\r\nx", "Content-Length: 9999999\r\n\r\nx"} {
		r, waits, left := newRig(t, nil), make(chan bool), make(chan bool)
		r.bucket.Before = func(ctx context.Context, _ leaky.Request) error {
			close(waits)
			defer close(left)
			<-ctx.Done()
			return ctx.Err()
		}
		conn := r.start().send("POST " + r.server.URL + " HTTP/1.1\r\nHost: a\r\n" + rest)
		<-waits
		conn.Close()
		<-left
		expect.Equal(t, 0, r.received.Load())
	}
}

// Each side sends its next piece only when the last has arrived, so a delay would be a deadlock.
func TestBodiesStreamBothWaysAtOnce(t *testing.T) {
	r := newRig(t, func(w http.ResponseWriter, request *http.Request) {
		w.Header().Set("Trailer", "Grpc-Status")
		for lines := bufio.NewScanner(request.Body); lines.Scan(); w.(http.Flusher).Flush() {
			fmt.Fprintf(w, "data: %s\n", lines.Text())
		}
		w.Header().Set("Grpc-Status", "0")
	}).start()

	for protocol, version := range map[string]int{"http/1.1": 1, "h2": 2} {
		protocol, transport := protocol, r.client.Transport.(*http.Transport).Clone()
		transport.Proxy = nil
		transport.DialTLSContext = func(_ context.Context, _, address string) (net.Conn, error) {
			conn, err := askForTunnel(r.send(""), address, nil)
			return tls.Client(conn, &tls.Config{RootCAs: poolOf(r.proxy.authority.certificate), ServerName: "127.0.0.1",
				NextProtos: []string{protocol}}), err
		}
		upload, pieces := io.Pipe()
		go io.WriteString(pieces, "0\n")
		response := expect.Must((&http.Client{Transport: transport}).Post(r.server.URL, "text/plain", upload))
		expect.Equal(t, version, response.ProtoMajor)

		events := bufio.NewReader(response.Body)
		for i := 0; i < 3; i++ {
			expect.Equal(t, fmt.Sprintf("data: %d\n", i), expect.Must(events.ReadString('\n')))
			fmt.Fprintln(pieces, i+1)
		}
		pieces.Close()
		expect.Equal(t, "data: 3\n", string(expect.Must(io.ReadAll(events))))
		expect.Equal(t, "0", response.Trailer.Get("Grpc-Status"))
	}
	expect.Equal(t, 2, len(r.endedTurns()))
}

func TestAWebSocketHasOneLeaseUntilItCloses(t *testing.T) {
	r := newRig(t, func(w http.ResponseWriter, _ *http.Request) {
		conn, _, _ := w.(http.Hijacker).Hijack()
		defer conn.Close()
		io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
		io.Copy(conn, conn)
	}).start()
	request := expect.Must(http.NewRequest("GET", r.server.URL, nil))
	request.Header = http.Header{"Connection": {"Upgrade"}, "Upgrade": {"websocket"}}
	socket := expect.Must(r.client.Do(request)).Body.(io.ReadWriteCloser)

	io.WriteString(socket, "frame\n")
	expect.Equal(t, "frame\n", expect.Must(bufio.NewReader(socket).ReadString('\n')))
	expect.Equal(t, false, r.bucket.Turns()[0].Ended)
	socket.Close()
	expect.Equal(t, 1, len(r.endedTurns()))
}

func TestAnUpgradePassesUnlessItWouldCarryRequestsAndLeavesNoLease(t *testing.T) {
	r := newRig(t, func(w http.ResponseWriter, request *http.Request) {
		if request.Header.Get("Upgrade") == "" {
			io.WriteString(w, "plain"+request.Header.Get("HTTP2-Settings"))
			return
		}
		conn, _, _ := w.(http.Hijacker).Hijack()
		defer conn.Close()
		io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: SPDY/3.1\r\n\r\n")
		io.Copy(io.Discard, conn)
	})
	r.start("--to=" + r.server.URL)
	// The first leaves a connection of HTTP/2, which the others must not use.
	for _, c := range [][2]string{{"h2c", "^200 plain$"}, {"SPDY/3.1", "^101 $"}, {"websocket", "^502 .*tried to switch"}} {
		conn := r.send("GET / HTTP/1.1\r\nHost: localhost\r\nConnection: Upgrade\r\nHTTP2-Settings: AA\r\nUpgrade: " + c[0] + "\r\n\r\n")
		expect.Match(t, c[1], readResponse(conn))
		conn.Close()
	}
	expect.Equal(t, 3, len(r.endedTurns()))
}

func TestAReplyThatIsCutShortIsNotPassedOffAsWhole(t *testing.T) {
	r := newRig(t, func(w http.ResponseWriter, _ *http.Request) {
		io.WriteString(w, "half")
		w.(http.Flusher).Flush()
		panic(http.ErrAbortHandler)
	}).start()
	_, err := io.ReadAll(expect.Must(r.client.Get(r.server.URL)).Body)
	expect.Error(t, io.ErrUnexpectedEOF, err)
	expect.Equal(t, 1, len(r.endedTurns()))
}

func TestWithATargetNothingElseIsReached(t *testing.T) {
	r := newRig(t, echo)
	r.start("--to=" + r.server.URL + "/v1/")
	expect.Equal(t, "200 HTTP/2.0 /v1/a%2Fb?c ", r.get("http://"+r.address+"/a%2Fb?c"))

	for _, start := range []string{
		"CONNECT " + r.server.Listener.Addr().String() + " HTTP/1.1\r\nHost: localhost",
		"GET " + r.server.URL + "/ HTTP/1.1\r\nHost: localhost",
		"GET / HTTP/1.1\r\nHost: page.example",
		"GET / HTTP/1.1\r\nHost: 0.0.0.0:80",
		"GET / HTTP/1.1\r\nHost: 127.0.0.1\r\nSec-Fetch-Site: cross-site",
		"POST / HTTP/1.1\r\nHost: 127.0.0.1\r\nOrigin: https://page.example",
		"POST / HTTP/1.1\r\nHost: 127.0.0.1\r\nOrigin: null",
	} {
		expect.Match(t, "^403 leaky proxy: ", readResponse(r.send(start+"\r\n\r\n")))
	}
	expect.Equal(t, 1, r.received.Load())
	expect.Match(t, "^200 ", readResponse(r.send("GET / HTTP/1.1\r\nHost: [::1]:80\r\nOrigin: http://localhost:3000\r\n\r\n")))
}

func TestATargetsRedirectsAndLinksLeadBackThroughTheProxy(t *testing.T) {
	r := newRig(t, func(w http.ResponseWriter, request *http.Request) {
		next := map[string]string{"/v1/a": "https://" + request.Host + "/v1/b", "/v1/b": "/v1/c"}[request.URL.Path]
		if next != "" {
			http.Redirect(w, request, next, http.StatusFound)
		} else {
			w.Header().Set("Link", "<https://"+request.Host+"/v1/d>; rel=next, </v1/e?f>, </v1x>")
		}
	})
	r.start("--to=" + r.server.URL + "/v1")
	response := expect.Must(r.client.Get("http://" + r.address + "/a"))
	expect.Equal(t, fmt.Sprintf("<http://%s/d>; rel=next, <http://%[1]s/e?f>, <%s/v1x>", r.address, r.server.URL),
		response.Header.Get("Link"))
	expect.Equal(t, 3, len(r.endedTurns()))
}

func TestTokensAreCountedInAReplyThatWouldHaveBeenCompressed(t *testing.T) {
	r := newRig(t, func(w http.ResponseWriter, request *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if request.Header.Get("Accept-Encoding") == "" {
			io.WriteString(w, `{"type": "message", "usage": {"input_tokens": 7, "output_tokens": 30}}`)
		}
	}).start("--llm")
	request := expect.Must(http.NewRequest("POST", r.server.URL+"/v1/messages", strings.NewReader(`{"system": "12345678", "max_tokens": 99}`)))
	request.Header.Set("Accept-Encoding", "br")
	expect.Match(t, "^200 {", summary(r.client.Do(request)))
	turn := r.endedTurns()[0]
	expect.Equal(t, []uint32{2, 99, 7, 30}, []uint32{turn.Cost, turn.Output, turn.TrueCost, turn.TrueOutput})
}
