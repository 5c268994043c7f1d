// SPDX-License-Identifier: MIT

package leaky

import (
	"fmt"
	"hash/fnv"
	"net/http"
	"sort"
	"strings"
	"time"
)

// This is a second parser of replies, beside libleaky's. Both run userspace/lib/reply/cases,
// which has an example of each form and each rule.

const (
	// Headers are a stranger's text, so the work on them is bounded.
	headersMax = 48
	valueMax   = 511
	// This is the longest pause after a refusal, so a guess never costs more than a refusal.
	longestGuess = time.Minute
	nameMax      = len(abiAllowance{}.name) - 1
)

// ParseReply reads what an HTTP reply says about a server's limits. The Reply is good even
// if there is an error, which names a header that could not be read and was ignored.
func ParseReply(status int, header http.Header) (Reply, error) {
	return parseReply(status, header, time.Now())
}

type replyParser struct {
	status int
	// The names and values are in lower case, and those of a repeated header are joined by commas.
	headers map[string]string
	date    time.Time // Moments are measured from this.

	unread  string // the first header, by name, that could not be read
	problem error

	spent      bool          // Some limit has nothing left.
	spentFor   time.Duration // the latest reset of those
	allowances []Allowance
}

// A statedLimit is one limit as the server has stated it.
type statedLimit struct {
	name            string
	unit            Unit
	left, of        uint64
	doubt           uint64 // by how much left may have been rounded up
	reset, window   time.Duration
	hasOf, hasReset bool
	steady          bool
}

// A server may also count in these, which a bucket does not.
const (
	unitAtOnce = UnitOutput + 1 + iota
	unitOther
)

func parseReply(status int, header http.Header, now time.Time) (Reply, error) {
	p := replyParser{status: status, headers: map[string]string{}, date: now}
	names := p.keepHeaders(header)
	if p.isFromCache() {
		return Reply{}, nil
	}
	// Date is rounded down, so a time that is measured from it is never too short.
	if date, ok := parseDate(first(p.headers["date"], ",")); ok {
		p.date = date
	}
	for _, name := range names {
		p.readSeparate(name)
		p.readIETF(name)
	}

	reply := Reply{Allowances: p.allowances}
	reply.Refused, reply.RetryAfter = p.readRefusal()
	return reply, p.problem
}

// keepHeaders returns the sorted names of those that matter.
func (p *replyParser) keepHeaders(header http.Header) (names []string) {
	for name, values := range header {
		name = strings.ToLower(name)
		if strings.Contains(name, "limit") || strings.Contains(name, "retry-after") ||
			strings.Contains(name, "cache") || name == "date" || name == "age" {
			names = append(names, name)
			p.headers[name] = strings.ToLower(strings.ReplaceAll(strings.Join(values, ","), "\t", " "))
		}
	}
	sort.Strings(names)
	for _, name := range names {
		// A value that was cut short could say something else, so none of it is kept.
		if len(p.headers[name]) > valueMax {
			p.headers[name] = ""
			if !strings.Contains(name, "cache") {
				p.complain(name, "it is too long")
			}
		}
	}
	if len(names) > headersMax {
		p.problem = fmt.Errorf("some headers are ignored: more than %d are about limits", headersMax)
		return names[:headersMax]
	}
	return names
}

func (p *replyParser) complain(name, format string, args ...any) {
	if p.unread == "" || name < p.unread {
		p.unread = name
		p.problem = fmt.Errorf("the header %.63s is ignored: %s", name, fmt.Sprintf(format, args...))
	}
}

func (p *replyParser) isFromCache() bool {
	// A cache gives an age of zero to what it has just fetched.
	age := p.headers["age"]
	return startsWithDigit(age) && strings.ContainsAny(age, "123456789") ||
		hasWord(p.headers["cache-status"], "hit") || hasWord(p.headers["x-cache"], "hit") ||
		hasWord(p.headers["x-cache-status"], "hit", "stale", "updating") ||
		hasWord(p.headers["cf-cache-status"], "hit", "stale", "updating")
}

func (p *replyParser) readRefusal() (refused bool, retryAfter time.Duration) {
	switch p.status {
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
	case http.StatusForbidden, http.StatusTeapot:
		if !p.spent && p.firstPresent("retry-after-ms", "retry-after") == "" {
			return false, 0
		}
	default:
		return false, 0
	}
	if retryAfter, _ = p.longestDelay("retry-after-ms", "ms"); retryAfter == 0 {
		retryAfter, _ = p.longestDelay("retry-after", "")
	}
	if retryAfter == 0 {
		retryAfter = p.spentFor
	}
	return true, retryAfter
}

// firstPresent returns the first of these headers' names that the reply has, or "".
func (p *replyParser) firstPresent(names ...string) string {
	for _, name := range names {
		if _, present := p.headers[name]; present {
			return name
		}
	}
	return ""
}

// add turns a limit into an allowance, if that is safe.
func (p *replyParser) add(limit statedLimit) {
	// A server that serves a request under a limit of zero means that there is no limit.
	if limit.hasOf && limit.of == 0 && limit.left == 0 && p.status/100 == 2 {
		return
	}
	if limit.left == 0 {
		p.spent, p.spentFor = true, greatest(p.spentFor, limit.reset)
	}

	allowance := Allowance{Left: limit.left - least(limit.doubt, limit.left), Of: limit.of, Unit: limit.unit,
		For: limit.reset, Name: shortName(limit.name)}
	switch {
	case limit.unit == unitAtOnce:
		// Such room comes back when a request ends, and not at a moment.
		return
	case limit.unit == unitOther && limit.left != 0:
		return
	case limit.unit == unitOther:
		// A bucket's cost may not be bytes, but nothing left is the same in any unit.
		allowance.Unit, allowance.Of = UnitRequests, 0
	}

	// With no reset, all of it is back after a window at the latest. A long window may
	// end far sooner, so the bucket then asks again early, with a slow start.
	switch {
	case !limit.hasReset && limit.window == 0:
		return
	case !limit.hasReset && limit.window > longestGuess:
		allowance.For, allowance.Of = longestGuess, 0
	case !limit.hasReset:
		allowance.For = limit.window
	case limit.steady && allowance.Of > allowance.Left:
		allowance.Steady = allowance.For
	}
	p.keep(allowance)
}

// A name that is too long or has odd characters keeps its start, and gets a hash of it all.
func shortName(name string) string {
	plain := len(name) - len(strings.TrimLeft(name, "abcdefghijklmnopqrstuvwxyz0123456789-_.:/"))
	if plain == len(name) && plain <= nameMax {
		return name
	}
	hash := fnv.New32a()
	hash.Write([]byte(name))
	return fmt.Sprintf("%s~%08x", name[:least(plain, 10)], hash.Sum32())
}

// keep holds on to the tightest allowances.
func (p *replyParser) keep(allowance Allowance) {
	// Of two that a bucket cannot tell apart, it would keep the last and not the tighter.
	for i, twin := range p.allowances {
		if twin.Unit == allowance.Unit && twin.Of == allowance.Of && twin.Name == allowance.Name {
			if p.isLooser(twin, allowance) {
				p.allowances[i] = allowance
			}
			return
		}
	}
	if p.allowances = append(p.allowances, allowance); len(p.allowances) <= allowancesMax {
		return
	}
	loosest := 0
	for i := range p.allowances {
		if p.isLooser(p.allowances[i], p.allowances[loosest]) {
			loosest = i
		}
	}
	p.allowances = append(p.allowances[:loosest], p.allowances[loosest+1:]...)
}

// Units cannot be compared, so the one with the most allowances gives one up.
func (p *replyParser) isLooser(a, b Allowance) bool {
	var inUnit [UnitOutput + 1]int
	for _, kept := range p.allowances {
		inUnit[kept.Unit]++
	}
	switch {
	case inUnit[a.Unit] != inUnit[b.Unit]:
		return inUnit[a.Unit] > inUnit[b.Unit]
	case a.Left != b.Left:
		return a.Left > b.Left
	}
	return a.For < b.For
}
