// SPDX-License-Identifier: MIT

package main

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"time"

	"leaky"
)

const waiters = 1000

// A proxy is a process that listens at address, and whose authority is in a file.
type proxy struct {
	process   *exec.Cmd
	address   string
	authority string
}

func freeAddress() string {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	return listener.Addr().String()
}

// start returns when the proxy listens. It has none of the user's variables for proxies.
func (p *proxy) start(directory string, words ...string) {
	p.process = exec.Command(words[0], words[1:]...)
	p.process.Env = []string{"TMPDIR=" + directory, "SSL_CERT_FILE=" + directory + "/server.pem"}
	p.process.Stderr = os.Stderr
	p.process.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
	check(p.process.Start())

	for deadline := time.Now().Add(10 * time.Minute); time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
		found := must(filepath.Glob(directory + "/" + p.authority))
		if conn, err := net.Dial("tcp", p.address); err == nil && conn.Close() == nil && found != nil {
			p.authority = found[0]
			return
		}
	}
	log.Fatal(words[0], " did not start")
}

func (p *proxy) stop() {
	p.process.Process.Signal(syscall.SIGTERM)
	p.process.Wait()
}

func (p *proxy) client() *http.Client {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(must(os.ReadFile(p.authority)))
	return &http.Client{Transport: &http.Transport{
		Proxy:           http.ProxyURL(&url.URL{Scheme: "http", Host: p.address}),
		TLSClientConfig: &tls.Config{RootCAs: roots},
	}}
}

func (p *proxy) peakBytes() int {
	status := must(os.ReadFile(fmt.Sprintf("/proc/%d/status", p.process.Process.Pid)))
	return 1024 * must(strconv.Atoi(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1])))
}

func timeRequest(client *http.Client, url string) int64 {
	return each(100, func() {
		response := must(client.Get(url))
		must(io.Copy(io.Discard, response.Body))
		if response.Body.Close(); response.StatusCode != http.StatusOK {
			log.Fatal("a request got ", response.Status)
		}
	})
}

func measureProxy(bucket leaky.Bucket, name, command string, quick bool) {
	directory := must(os.MkdirTemp("", "leaky-bench."))
	defer os.RemoveAll(directory)
	page := strings.Repeat("x", 1000)
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { io.WriteString(w, page) }))
	certificate := directory + "/server.pem"
	check(os.WriteFile(certificate, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	direct := timeRequest(server.Client(), server.URL)
	fmt.Println("request direct", direct)

	if !quick {
		mitm := proxy{address: freeAddress(), authority: "mitmproxy-ca-cert.pem"}
		host, port, _ := net.SplitHostPort(mitm.address)
		mitm.start(directory, "mitmdump", "--quiet", "--listen-host", host, "--listen-port", port,
			"--set", "confdir="+directory, "--set", "ssl_verify_upstream_trusted_ca="+certificate)
		fmt.Println("proxy-adds mitmproxy", timeRequest(mitm.client(), server.URL)-direct)
		mitm.stop()
	}

	ours := proxy{address: freeAddress(), authority: "leaky-proxy.*/bundle.pem"}
	ours.start(directory, command, "proxy", name, "--listen", ours.address)
	defer ours.stop()
	client := ours.client()
	fmt.Println("proxy-adds leaky", timeRequest(client, server.URL)-direct)

	check(bucket.Hold("", time.Hour))
	for i := 0; i < waiters; i++ {
		go client.Get(server.URL)
	}
	awaitWaiters(command, name)
	fmt.Println("proxy-bytes leaky", ours.peakBytes())
}

func awaitWaiters(command, name string) {
	var status struct{ Waiting int }
	for deadline := time.Now().Add(10 * time.Minute); status.Waiting < waiters; time.Sleep(time.Second) {
		check(json.Unmarshal(must(exec.Command(command, "stat", name, "--json").Output()), &status))
		if time.Now().After(deadline) {
			log.Fatal("only ", status.Waiting, " requests came to wait")
		}
	}
}
