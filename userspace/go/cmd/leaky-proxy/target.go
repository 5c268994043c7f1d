// SPDX-License-Identifier: MIT

package main

import (
	"errors"
	"net"
	"net/http"
	"net/url"
	"strings"
)

func parseTarget(text string) (*url.URL, error) {
	target, err := url.Parse(text)
	if err != nil || target.Scheme != "http" && target.Scheme != "https" || target.Hostname() == "" {
		return nil, errors.New("--to takes a URL, such as https://api.example.com")
	}
	if target.User != nil || target.RawQuery != "" || target.Fragment != "" {
		return nil, errors.New("--to takes a URL with no user, query or fragment; let the client send those")
	}
	return target, nil
}

// serveTarget sends a request to the URL of --to, and nowhere else.
func (p *proxy) serveTarget(w http.ResponseWriter, request *http.Request) {
	if request.Method == http.MethodConnect || request.URL.Host != "" || !strings.HasPrefix(request.URL.Path, "/") {
		refuse(w, http.StatusForbidden, errors.New("with --to this is a base URL, and no proxy for other hosts"))
		return
	}
	// A web page whose own name has been pointed at loopback would pass for the user.
	if host := hostKey(request.Host); !p.anyone && host != "localhost" && net.ParseIP(host) == nil {
		refuse(w, http.StatusForbidden, errors.New("without --anyone, call this proxy by its address or as localhost"))
		return
	}

	own := "http://" + request.Host + "/"
	request.URL = &url.URL{
		Scheme:   p.to.Scheme,
		Host:     p.to.Host,
		Path:     strings.TrimSuffix(p.to.Path, "/") + request.URL.Path,
		RawPath:  strings.TrimSuffix(p.to.EscapedPath(), "/") + request.URL.EscapedPath(),
		RawQuery: request.URL.RawQuery,
	}
	request.Host = p.to.Host
	p.forward(w, request, true, func(header http.Header) { p.leadBack(header, request.URL, own) })
}

// leadBack points a reply's redirect and its links to further pages at the proxy, whose URL
// is own, if they are under the target. The client would otherwise follow them unpaced.
func (p *proxy) leadBack(header http.Header, asked *url.URL, own string) {
	target := strings.TrimSuffix(p.to.String(), "/") + "/"
	if location, err := asked.Parse(header.Get("Location")); err == nil && header.Get("Location") != "" {
		text := location.String()
		if strings.HasPrefix(text, target) {
			text = own + text[len(target):]
		}
		header.Set("Location", text)
	}
	for i, link := range header["Link"] {
		header["Link"][i] = strings.ReplaceAll(link, "<"+target, "<"+own)
	}
}
