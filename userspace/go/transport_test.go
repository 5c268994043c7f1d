// SPDX-License-Identifier: MIT

package leaky_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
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
