// SPDX-License-Identifier: MIT

package leaky_test

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"io/fs"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"leaky"
	"leaky/internal/expect"
	"leaky/leakytest"
)

// A server answers in memory, as a Transport's base.
type server func(http.ResponseWriter, *http.Request)

func (s server) RoundTrip(request *http.Request) (*http.Response, error) {
	recorder := httptest.NewRecorder()
	s(recorder, request)
	return recorder.Result(), nil
}

func answering(status int, name, value string) server {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set(name, value)
		w.WriteHeader(status)
		io.WriteString(w, "body")
	}
}

func get(transport *leaky.Transport, url string) *http.Response {
	return expect.Must((&http.Client{Transport: transport}).Get(url))
}

func TestEachRedirectTakesATurnUnderItsOwnKey(t *testing.T) {
	bucket := &leakytest.Bucket{Keyed: true}
	get(&leaky.Transport{
		Bucket: bucket,
		Terms:  func(r *http.Request) leaky.Request { return leaky.Request{Key: leaky.HostKey(r)} },
		Base: server(func(w http.ResponseWriter, r *http.Request) {
			if len(r.URL.Host) < 5 {
				http.Redirect(w, r, "http://a"+r.URL.Host, http.StatusFound)
			}
		}),
	}, "http://a").Body.Close()

	var keys []string
	for _, turn := range bucket.Turns() {
		expect.Equal(t, true, turn.Ended)
		keys = append(keys, turn.Key)
	}
	expect.Equal(t, []string{"a", "aa", "aaa", "aaaa", "aaaaa"}, keys)
}

func TestTheLeaseLastsUntilTheBodyEndsAndTakesTheTrueCost(t *testing.T) {
	bucket := &leakytest.Bucket{}
	response := get(&leaky.Transport{
		Bucket:     bucket,
		Base:       answering(200, "Cost", "7"),
		OnResponse: func(_ *http.Request, _ *http.Response, turn leaky.Turn) { turn.SetCost(7) },
	}, "http://a")
	expect.Equal(t, false, bucket.Turns()[0].Ended)

	bucket.Revoke()
	expect.Equal(t, "body", string(expect.Must(io.ReadAll(response.Body))))
	turn := bucket.Turns()[0]
	expect.Equal(t, []any{true, true, uint32(7)}, []any{turn.Ended, turn.Revoked, turn.TrueCost})
	expect.Error(t, nil, response.Body.Close())
}

type closeRecorder struct {
	io.Reader
	closed bool
}

func (c *closeRecorder) Close() error {
	c.closed = true
	return nil
}

func TestWithoutATurnNothingIsSent(t *testing.T) {
	body := &closeRecorder{Reader: strings.NewReader("x")}
	client := http.Client{Transport: &leaky.Transport{
		Bucket:  &leakytest.Bucket{Before: func(ctx context.Context, _ leaky.Request) error { <-ctx.Done(); return ctx.Err() }},
		Base:    server(func(http.ResponseWriter, *http.Request) { t.Error("it was sent") }),
		Timeout: time.Millisecond,
	}}
	_, err := client.Post("http://a", "text/plain", body)
	expect.Error(t, leaky.ErrTimedOut, err)
	expect.Error(t, context.DeadlineExceeded, err)
	expect.Equal(t, true, err.(*url.Error).Timeout())
	expect.Equal(t, true, body.closed)
}

func TestAFailureEndsTheLease(t *testing.T) {
	bucket, failure := &leakytest.Bucket{}, errors.New("no route")
	base := &http.Transport{Proxy: func(*http.Request) (*url.URL, error) { return nil, failure }}
	_, err := (&http.Client{Transport: &leaky.Transport{Bucket: bucket, Base: base}}).Get("http://a")
	expect.Error(t, failure, err)
	expect.Equal(t, true, bucket.Turns()[0].Ended)
}

func TestRepliesAreFollowedAndOneOfManyHostsHoldsLess(t *testing.T) {
	bucket := &leakytest.Bucket{}
	transport := &leaky.Transport{Bucket: bucket, Base: answering(429, "Retry-After", "3600")}
	for _, url := range []string{"http://a", "https://A.:8443", "http://b", "http://a"} {
		get(transport, url).Body.Close()
	}
	get(&leaky.Transport{Bucket: bucket, Base: transport.Base, MaxHold: time.Second}, "http://a").Body.Close()
	get(&leaky.Transport{Bucket: bucket, Base: transport.Base, NoFollow: true}, "http://a").Body.Close()

	for i, most := range []time.Duration{0, 0, 300 * time.Second, 300 * time.Second, time.Second} {
		expect.Equal(t, []leaky.Reply{{Refused: true, RetryAfter: time.Hour, MaxHold: most}}, bucket.Turns()[i].Replies)
	}
	expect.Equal(t, nil, bucket.Turns()[5].Replies)
}

func TestWhatCannotBeReadIsLoggedOnce(t *testing.T) {
	var logged bytes.Buffer
	transport := &leaky.Transport{Bucket: &leakytest.Bucket{}, Base: answering(429, "Retry-After", "soon"),
		ErrorLog: log.New(&logged, "", 0)}
	get(transport, "http://a").Body.Close()
	get(transport, "http://a").Body.Close()
	expect.Match(t, `^[^\n]*retry-after is ignored: "soon"[^\n]*\n$`, logged.String())
}

func TestEachSpellingOfAHostHasOneKey(t *testing.T) {
	for address, key := range map[string]string{
		"https://Shop.Example.:8443/a": "shop.example", "http://[::1]:80": "::1", "http://BÜCHER.example": "xn--bcher-kva.example",
	} {
		expect.Equal(t, key, leaky.HostKey(expect.Must(http.NewRequest("GET", address, nil))))
	}
}

func TestTheStandInRecordsAndRefusesAsABucketWould(t *testing.T) {
	bucket := &leakytest.Bucket{}
	expect.Error(t, nil, bucket.Hold("", time.Second))
	expect.Error(t, nil, bucket.Charge("", leaky.Use{Cost: 3}))
	expect.Error(t, leaky.ErrInvalid, bucket.Follow("key", leaky.Reply{}))
	expect.Equal(t, []leakytest.Report{{Hold: time.Second}, {Charge: leaky.Use{Cost: 3}}}, bucket.Reports())

	_, err := bucket.Turn(context.Background(), leaky.Request{Priority: 3})
	expect.Error(t, leaky.ErrInvalid, err)
	bucket.Close()
	_, err = bucket.Turn(context.Background(), leaky.Request{})
	expect.Error(t, fs.ErrClosed, err)
	expect.Equal(t, nil, bucket.Turns())
}

// The server reads each request for /drop and hangs up, so net/http tries every idle connection.
func TestEachRepeatByTheBaseHasATurnOrIsNotSent(t *testing.T) {
	const idle = 4
	for _, turns := range []int{idle + 1, 2} {
		var dropped atomic.Int32
		site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/drop" {
				dropped.Add(1)
				panic(http.ErrAbortHandler)
			}
			io.WriteString(w, "body")
		}))
		base := &http.Transport{MaxIdleConnsPerHost: idle}
		var open []*http.Response
		for i := 0; i < idle; i++ {
			open = append(open, expect.Must((&http.Client{Transport: base}).Get(site.URL)))
		}
		for _, response := range open {
			io.Copy(io.Discard, response.Body)
		}

		bucket := bucketOf(turns)
		_, err := (&http.Client{Transport: &leaky.Transport{Bucket: bucket, Base: base}}).Get(site.URL + "/drop")
		site.Close()
		expect.Equal(t, turns <= idle, errors.Is(err, leaky.ErrNotFree))
		expect.Equal(t, []int{turns, turns}, []int{int(dropped.Load()), len(bucket.Turns())})
		for _, turn := range bucket.Turns() {
			expect.Equal(t, true, turn.Ended)
		}
	}
}

// bucketOf returns a bucket that has only so many turns.
func bucketOf(turns int) *leakytest.Bucket {
	bucket := &leakytest.Bucket{}
	bucket.Before = func(context.Context, leaky.Request) error {
		if len(bucket.Turns()) == turns {
			return leaky.ErrNotFree
		}
		return nil
	}
	return bucket
}

func TestAStreamThatIsRefusedIsNotRepeatedWithoutATurn(t *testing.T) {
	const headers, reset, settings, refusedStream = 1, 3, 4, 7
	var streams atomic.Int32
	site := httptest.NewUnstartedServer(nil)
	site.EnableHTTP2 = true
	site.Config.TLSNextProto = map[string]func(*http.Server, *tls.Conn, http.Handler){
		"h2": func(_ *http.Server, conn *tls.Conn, _ http.Handler) {
			io.CopyN(io.Discard, conn, 24) // the client's preface
			conn.Write([]byte{0, 0, 0, settings, 0, 0, 0, 0, 0})
			for frame := make([]byte, 9); ; {
				if _, err := io.ReadFull(conn, frame); err != nil {
					return
				}
				io.CopyN(io.Discard, conn, int64(frame[1])<<8|int64(frame[2]))
				if frame[3] == headers {
					streams.Add(1)
					conn.Write([]byte{0, 0, 4, reset, 0, 0, 0, 0, frame[8], 0, 0, 0, refusedStream})
				}
			}
		}}
	site.StartTLS()
	defer site.Close()

	client := http.Client{Transport: &leaky.Transport{Bucket: bucketOf(2), Base: site.Client().Transport}}
	_, err := client.Post(site.URL, "text/plain", strings.NewReader("x"))
	expect.Error(t, leaky.ErrNotFree, err)
	expect.Equal(t, 2, streams.Load())
	site.CloseClientConnections()
}

type costOnClose struct {
	io.ReadCloser
	turn leaky.Turn
}

func (c costOnClose) Close() error {
	c.turn.SetCost(7)
	return c.ReadCloser.Close()
}

func TestTheEndOfTheContextEndsTheLeaseAtItsTrueCost(t *testing.T) {
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	}))
	defer site.Close()
	bucket := &leakytest.Bucket{}
	transport := &leaky.Transport{Bucket: bucket, Base: site.Client().Transport,
		OnResponse: func(_ *http.Request, r *http.Response, turn leaky.Turn) { r.Body = costOnClose{r.Body, turn} }}
	ctx, cancel := context.WithCancel(context.Background())
	response := expect.Must(transport.RoundTrip(expect.Must(http.NewRequestWithContext(ctx, "GET", site.URL, nil))))
	expect.Equal(t, false, bucket.Turns()[0].Ended)

	cancel()
	for !bucket.Turns()[0].Ended {
		time.Sleep(time.Millisecond)
	}
	expect.Equal(t, 7, bucket.Turns()[0].TrueCost)
	_, err := io.ReadAll(response.Body)
	expect.Error(t, context.Canceled, err)
}
