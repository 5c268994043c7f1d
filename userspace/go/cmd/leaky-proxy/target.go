// SPDX-License-Identifier: MIT

package main

import (
	"errors"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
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
	if err := checkForWebPage(request); err != nil && !p.anyone {
		refuse(w, http.StatusForbidden, err)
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

// checkForWebPage refuses what a page in the user's browser asks for, which would pass for the user.
func checkForWebPage(request *http.Request) error {
	// A page's own name can be pointed at loopback. And a browser need not mark what it sends
	// to the other spellings of loopback.
	host := hostKey(request.Host)
	if ip, err := netip.ParseAddr(host); host != "localhost" && (err != nil || ip.IsUnspecified() || ip.Is4In6()) {
		return errors.New("without --anyone, call this proxy by its address or as localhost")
	}

	foreign := request.Header.Get("Sec-Fetch-Site") == "cross-site"
	if origin := request.Header.Get("Origin"); origin != "" {
		_, authority, _ := strings.Cut(origin, "://")
		host = (&url.URL{Host: authority}).Hostname()
		ip, _ := netip.ParseAddr(host)
		foreign = host != "localhost" && !ip.IsLoopback()
	}
	if foreign {
		return errors.New("without --anyone, a web page is served only if its Origin is on loopback")
	}
	return nil
}

var linkTarget = regexp.MustCompile(`<[^>]*>`)

// leadBack points a reply's redirect and its links to further pages at the proxy, whose URL
// is own, if they are under the target. The client would otherwise follow them unpaced.
func (p *proxy) leadBack(header http.Header, asked *url.URL, own string) {
	under := strings.TrimSuffix(p.to.EscapedPath(), "/") + "/"
	lead := func(reference string) string {
		u, err := asked.Parse(reference)
		if err != nil {
			return reference
		}
		if u.Scheme != p.to.Scheme || !strings.EqualFold(withPort(u), withPort(p.to)) ||
			!strings.HasPrefix(u.EscapedPath(), under) {
			return u.String()
		}
		u.Scheme, u.User, u.Host = "", nil, ""
		return own + u.String()[len(under):]
	}

	if location := header.Get("Location"); location != "" {
		header.Set("Location", lead(location))
	}
	for i, links := range header["Link"] {
		header["Link"][i] = linkTarget.ReplaceAllStringFunc(links, func(link string) string {
			return "<" + lead(link[1:len(link)-1]) + ">"
		})
	}
}
