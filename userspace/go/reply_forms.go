// SPDX-License-Identifier: MIT

package leaky

import (
	"regexp"
	"strings"
)

// readIETF reads the header RateLimit with its RateLimit-Policy, as in drafts 07 to 12.
func (p *replyParser) readIETF(name string) {
	if name != "ratelimit" && name != "beta-ratelimit" {
		return
	}
	list := p.headers[name]
	left, isDictionary := parameter(list, "remaining")
	if !isDictionary {
		for _, item := range split(list, ",") {
			p.readItem(name, item)
		}
		return
	}

	// Draft 07 has one limit: "limit=80, remaining=12, reset=25".
	var limit statedLimit
	if of, ok := parameter(list, "limit"); ok {
		limit.hasOf = p.count(name, of, &limit.of)
	}
	if reset, ok := parameter(list, "reset"); ok {
		limit.hasReset = p.delay(name, reset, &limit.reset)
	}
	if p.count(name, left, &limit.left) {
		p.add(limit)
	}
}

// readItem reads "min";r=12;t=25, which draft 12 spells "min";a=12;w=25.
func (p *replyParser) readItem(name, item string) {
	limit := statedLimit{name: unquote(first(item, ";"))}
	if item == first(item, ";") {
		p.complain(name, "%+.40q does not say what is left", limit.name)
	}
	// Atlassian leaves the count out while much is left.
	if left, ok := parameter(item, "r", "a"); !ok || !p.count(name, left, &limit.left) {
		return
	}
	if reset, ok := parameter(item, "t", "w"); ok {
		limit.hasReset = p.delay(name, reset, &limit.reset)
	}
	p.readPolicy(name+"-policy", &limit)
	partition, _ := parameter(item, "pk")
	limit.name += partition

	// The server has counted this request several times, so the next may cost as much.
	var cost uint64
	if text, ok := parameter(item, "c"); ok && limit.unit == UnitRequests && p.count(name, text, &cost) && cost != 0 {
		limit.left /= cost
		limit.of /= cost
	}
	p.add(limit)
}

// readPolicy adds what the policy of the limit's name says, as in "min";q=80;w=60.
func (p *replyParser) readPolicy(name string, limit *statedLimit) {
	policy := policyNamed(p.headers[name], limit.name)
	if of, ok := parameter(policy, "q"); ok {
		limit.hasOf = p.count(name, of, &limit.of)
	}
	if window, ok := parameter(policy, "w"); ok {
		p.delay(name, window, &limit.window)
	}
	switch unit, ok := parameter(policy, "qu"); {
	case !ok || unit == "request" || unit == "requests":
	case unit == "tokens":
		limit.unit = UnitCost
	case hasWord(unit, "concurrent"):
		limit.unit = unitAtOnce
	default:
		limit.unit = unitOther
	}
}

// The name should come first, but Hugging Face puts a description before it.
func policyNamed(list, name string) string {
	for _, policy := range split(list, ",") {
		for _, part := range split(policy, ";") {
			if unquote(part) == name {
				return policy
			}
		}
	}
	return ""
}

// A family is the headers of a form in which each figure has its own. Their names differ in one
// word, as in "anthropic-" "ratelimit" "-input-tokens" "-remaining" "", whose parts these are.
type family struct {
	prefix, marker, middle, suffix string
}

var (
	anthropicDate  = regexp.MustCompile(`^\d{4}-`)
	openAIDuration = regexp.MustCompile(`^\.?\d[\d.]*(d|h|m|s|ms|us|µs|ns)($|[^a-z])`)
)

func familyOf(name string) (f family, found bool) {
	for _, f.marker = range []string{"ratelimit", "rate-limit", "limit"} {
		var rest string
		if f.prefix, rest, found = strings.Cut(name, f.marker); found {
			f.middle, f.suffix, found = strings.Cut(rest, "-remaining")
			// A mere "limit" may be of anything, unless a window such as "24hour" follows.
			return f, found && (f.marker != "limit" || startsWithDigit(rest[1:]))
		}
	}
	return f, false
}

// sibling returns the name of the family's first header that has one of words for "remaining".
func (p *replyParser) sibling(f family, words ...string) string {
	for _, word := range words {
		if name := p.firstPresent(f.prefix + f.marker + f.middle + "-" + word + f.suffix); name != "" {
			return name
		}
	}
	return ""
}

func (f family) namesUnit() bool {
	return hasWord(f.middle+f.suffix, "requests", "tokens")
}

// nameOf joins the words that set this family apart, and any name that the server gives it.
func (p *replyParser) nameOf(f family) string {
	name := f.middle + f.suffix
	if prefix := strings.TrimPrefix(f.prefix, "x-"); prefix != "" && !f.namesUnit() {
		name = prefix[:len(prefix)-1] + name
	}
	if stated := first(p.headers[p.sibling(f, "resource", "bucket", "name")], ","); stated != "" {
		name += "-" + unquote(stated)
	}
	return strings.TrimPrefix(name, "-")
}

func unitOf(name string) Unit {
	switch {
	case hasWord(name, "concurrent", "concurrency"):
		return unitAtOnce
	case hasWord(name, "bytes"):
		return unitOther
	case !hasWord(name, "tokens"):
		return UnitRequests
	case hasWord(name, "output"):
		return UnitOutput
	}
	return UnitCost
}

// Anthropic's plain "tokens" mostly repeats its input or its output, or adds them up. As a
// cost, it could then hold input back for want of output. Any other figure is a further limit.
func (p *replyParser) repeatsOthers(f family, of uint64) bool {
	if f.middle != "-tokens" || f.suffix != "" || of == 0 {
		return false
	}
	limitOf := func(kind string) (of uint64) {
		name := f.prefix + f.marker + "-" + kind + "-tokens-limit"
		if text := first(p.headers[name], ","); text != "" {
			p.count(name, text, &of)
		}
		return of
	}
	input, output := limitOf("input"), limitOf("output")
	return of == input || of == output || of == input+output
}

// readSeparate reads the family of a header that says what is left. Each of its headers may
// list several limits, in the same order.
func (p *replyParser) readSeparate(name string) {
	f, found := familyOf(name)
	if !found {
		return
	}
	// A time from now is exact, whereas a moment suffers from the rounding of Date.
	ofName, resetName := p.sibling(f, "limit", "max"), p.sibling(f, "reset-after", "reset")
	lefts, ofs, resets := split(p.headers[name], ","), split(p.headers[ofName], ","), split(p.headers[resetName], ",")

	common := statedLimit{name: p.nameOf(f), unit: unitOf(name)}
	common.window, _ = p.longestDelay(p.sibling(f, "interval-milliseconds"), "ms")
	if len(resets) != len(lefts) {
		common.reset, common.hasReset = p.longestDelay(resetName, "")
		resets = nil
	}

	for i, left := range lefts {
		limit, reset := common, ""
		if i < len(ofs) {
			limit.hasOf = p.count(ofName, ofs[i], &limit.of)
		}
		if window, ok := parameter(left, "w"); ok {
			p.delay(name, window, &limit.window)
		}
		if resets != nil {
			reset = resets[i]
			limit.hasReset = p.delay(resetName, reset, &limit.reset)
		}
		if !p.count(name, left, &limit.left) || p.repeatsOthers(f, limit.of) {
			continue
		}

		// Anthropic puts the unit before "remaining", and gives a date. OpenAI puts it last,
		// and gives a duration. Azure's bare number ends a fixed window.
		isAnthropic := f.namesUnit() && f.suffix == "" && anthropicDate.MatchString(reset)
		limit.steady = isAnthropic || hasWord(f.suffix, "requests", "tokens") && openAIDuration.MatchString(reset)
		// Anthropic rounds tokens to the nearest thousand.
		if isAnthropic && limit.unit != UnitRequests && limit.left%1000 == 0 {
			limit.doubt = 500
		}
		p.add(limit)
	}
}
