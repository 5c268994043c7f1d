// SPDX-License-Identifier: MIT

package main

import (
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"leaky/internal/expect"
)

func TestHostsAreReadAsPeopleWriteThem(t *testing.T) {
	hosts := expect.Must(parseHosts([]string{"https://API.example.com/v1", "b.example.:8443", "*.c.example", "::1", "bücher.example"}))
	for authority, paced := range map[string]bool{
		"api.example.com:443": true, "B.example:80": true, "a.b.c.example:443": true, "[::1]:80": true,
		"xn--bcher-kva.example:443": true, "c.example:443": false, "xc.example:443": false, "example.com:443": false,
	} {
		if hosts.match(authority) != paced {
			t.Errorf("%s: wanted %v", authority, paced)
		}
	}
}

func TestBadOptionsAreRefusedAndNoPasswordIsRepeated(t *testing.T) {
	for _, option := range []string{"--host=", "--host=a.example,b.example", "--host=a.example/v1", "--host=*",
		"--to=", "--to=api.example.com", "--to=ftp://a.example", "--to=https://user:secret@a.example"} {
		_, _, err := parseOptions([]string{option, "bucket"})
		expect.Match(t, `^--(host|to) takes`, fmt.Sprint(err))
		expect.Equal(t, false, strings.Contains(err.Error(), "secret"))
	}
}

func TestAPortAloneIsOnLoopback(t *testing.T) {
	for given, wanted := range map[string]string{"80": "127.0.0.1:80", ":80": "127.0.0.1:80", "[::1]:80": "[::1]:80"} {
		o, _, _ := parseOptions([]string{"--listen=" + given, "bucket"})
		expect.Equal(t, wanted, o.listen)
	}
}

func TestANextProxyThatCannotBeUsedIsRefused(t *testing.T) {
	for text, wanted := range map[string]string{
		"": "<nil>", "next.example:3128": "<nil>", "socks4://next.example": "is not", "http://a:secret@:x": "is not",
		"http://localhost:8080": "own address", "socks5://next.example": "is SOCKS",
	} {
		expect.Match(t, wanted, fmt.Sprint(checkProxy(text, options{hosts: hostPatterns{"a"}}, "127.0.0.1:8080")))
	}
}

func TestEachClientKeepsItsOwnTrustAndNoKeyIsWritten(t *testing.T) {
	ours, theirs, directory := expect.Must(newAuthority()), expect.Must(newAuthority()), t.TempDir()
	own := filepath.Join(t.TempDir(), "own.pem")
	text := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: theirs.certificate.Raw})
	os.WriteFile(own, append(text, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: []byte("x")})...), 0o600)
	t.Setenv("CURL_CA_BUNDLE", own)
	t.Setenv("GIT_SSL_CAINFO", "")

	trusts := map[string]map[string]bool{}
	for _, variable := range expect.Must(trustVariables(directory, ours.certificate, "127.0.0.1:1", false)) {
		name, path, _ := strings.Cut(variable, "=")
		trusts[name] = map[string]bool{}
		for _, block := range certificateBlocks(readFirst(path)) {
			trusts[name][string(block.Bytes)] = true
		}
	}
	expect.Equal(t, map[string]bool{string(ours.certificate.Raw): true, string(theirs.certificate.Raw): true}, trusts["CURL_CA_BUNDLE"])
	expect.Equal(t, []bool{true, false}, []bool{trusts["GIT_SSL_CAINFO"][string(ours.certificate.Raw)], trusts["GIT_SSL_CAINFO"][string(theirs.certificate.Raw)]})
	for _, path := range expect.Must(filepath.Glob(directory + "/*")) {
		expect.Equal(t, false, strings.Contains(string(readFirst(path)), "PRIVATE KEY"))
	}
}

func TestNoOtherUserCanTakeTheNameOfTheDirectory(t *testing.T) {
	runtime, cache, shared := t.TempDir(), t.TempDir(), t.TempDir()
	os.Chmod(runtime, 0o700)
	os.Chmod(cache, 0o755)
	os.Chmod(shared, 0o777)
	t.Setenv("TMPDIR", shared)
	for _, c := range []struct {
		runtime, cache string
		public         bool
		wanted         string
	}{
		{runtime, cache, false, runtime}, {"", cache, false, cache}, {shared, cache, false, cache},
		{"", cache + "/missing", false, shared}, {runtime, cache, true, shared},
	} {
		t.Setenv("XDG_RUNTIME_DIR", c.runtime)
		t.Setenv("XDG_CACHE_HOME", c.cache)
		directory, remove, err := makeDirectory(c.public)
		expect.Error(t, nil, err)
		expect.Equal(t, c.wanted, filepath.Dir(directory))
		expect.Error(t, nil, os.WriteFile(directory+"/wgetrc", nil, 0o600))
		remove()
		files, err := os.ReadDir(directory)
		expect.Equal(t, []any{0, c.wanted == shared}, []any{len(files), err == nil})
	}
}

func TestABaseURLIsAddedToTheHostsThatAreReachedDirectly(t *testing.T) {
	for given, wanted := range map[[2]string]string{
		{"", ""}:   "[no_proxy=::1 NO_PROXY=::1]",
		{"a", ""}:  "[no_proxy=a,::1 NO_PROXY=a,::1]",
		{"", "b"}:  "[no_proxy=b,::1 NO_PROXY=b,::1]",
		{"*", "b"}: "[no_proxy=* NO_PROXY=b,::1]",
	} {
		t.Setenv("no_proxy", given[0])
		t.Setenv("NO_PROXY", given[1])
		expect.Equal(t, wanted, fmt.Sprint(directVariables("[::1]:80")))
	}
}

func TestAFileOfAuthoritiesReplacesTheSystems(t *testing.T) {
	for _, name := range append([]string{nodeVariable, "SSL_CERT_DIR"}, bundleVariables...) {
		t.Setenv(name, "")
	}
	only, file := expect.Must(newAuthority()).certificate, filepath.Join(t.TempDir(), "only.pem")
	t.Setenv("SSL_CERT_FILE", file)
	_, err := trustedRoots()
	expect.Match(t, "^SSL_CERT_FILE: no certificate", fmt.Sprint(err))

	os.WriteFile(file, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: only.Raw}), 0o600)
	expect.Equal(t, true, poolOf(only).Equal(expect.Must(trustedRoots())))
}
