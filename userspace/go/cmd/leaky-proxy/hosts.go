// SPDX-License-Identifier: MIT

package main

import (
	"errors"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"leaky"
)

// hostPatterns says which hosts are paced. Nil means all of them.
type hostPatterns []string

var validPattern = regexp.MustCompile(`^(\*\.)?[a-z0-9_-]+(\.[a-z0-9_-]+)*$`)

// hostKey spells an authority, such as "Example.com:443", as its key.
func hostKey(authority string) string {
	return leaky.HostKey(&http.Request{URL: &url.URL{Host: authority}})
}

// A pattern that could match nothing would leave everything unpaced. So each is reduced to
// the spelling of a key, from a URL if need be, or else refused.
func parseHosts(texts []string) (patterns hostPatterns, err error) {
	for _, text := range texts {
		if parsed, err := url.Parse(text); err == nil && parsed.Host != "" {
			text = parsed.Host
		}
		if net.ParseIP(text) != nil {
			text = net.JoinHostPort(text, "0")
		}
		pattern := hostKey(text)
		if !validPattern.MatchString(pattern) && net.ParseIP(pattern) == nil {
			return nil, errors.New("--host takes one host, such as api.example.com or '*.example.com', and may be repeated")
		}
		patterns = append(patterns, pattern)
	}
	return patterns, nil
}

func (patterns hostPatterns) match(authority string) bool {
	host := hostKey(authority)
	for _, pattern := range patterns {
		if host == pattern || pattern[0] == '*' && strings.HasSuffix(host, pattern[1:]) {
			return true
		}
	}
	return patterns == nil
}

// withPort gives a URL's authority the default port of its scheme.
func withPort(u *url.URL) string {
	port := u.Port()
	if port == "" {
		port = map[string]string{"http": "80", "https": "443", "socks5": "1080"}[u.Scheme]
	}
	return net.JoinHostPort(u.Hostname(), port)
}
