// SPDX-License-Identifier: MIT

package leaky

import (
	"math/big"
	"regexp"
	"strings"
	"time"
	"unicode"
)

const (
	amountMax = 1 << 48
	windowMax = 366 * 24 * time.Hour
	// No hold can be this many seconds long, and every Unix time since 2001 is larger.
	firstUnixTime = 1e9
	// The exponent is short, or a few bytes could ask for a huge number.
	decimal = `(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d{1,2})?`
)

var (
	plainNumber = regexp.MustCompile(`^` + decimal + `$`)
	timePart    = regexp.MustCompile(`^(` + decimal + `) *([a-zµ]+) *`)
	isoDuration = regexp.MustCompile(`^p((?:[\d.]+[wd])*)(?:t((?:[\d.]+[hms])+))?$`)
	weekday     = regexp.MustCompile(`^(mon|tue|wed|thu|fri|sat|sun)(day|sday|nesday|rsday|urday)?,`)

	timeUnits = map[string]time.Duration{
		"ns": 1, "us": 1e3, "µs": 1e3, "ms": 1e6, "millisecond": 1e6, "s": 1e9, "sec": 1e9, "second": 1e9,
		"m": time.Minute, "min": time.Minute, "minute": time.Minute, "h": time.Hour, "hr": time.Hour,
		"hour": time.Hour, "d": 24 * time.Hour, "day": 24 * time.Hour, "w": 168 * time.Hour, "week": 168 * time.Hour,
	}
)

// split returns the parts of a list, which end at any of marks that is not in quotes.
func split(list, marks string) (parts []string) {
	for {
		if list = strings.TrimLeft(list, marks+" "); list == "" {
			return parts
		}
		// The comma in an HTTP date separates nothing.
		end, quoted := len(weekday.FindString(list)), false
		for ; end < len(list) && (quoted || strings.IndexByte(marks, list[end]) < 0); end++ {
			if quoted && list[end] == '\\' && end+1 < len(list) {
				end++
			} else if list[end] == '"' {
				quoted = !quoted
			}
		}
		parts, list = append(parts, strings.TrimRight(list[:end], " ")), list[end:]
	}
}

func first(list, marks string) string {
	return append(split(list, marks), "")[0]
}

func unquote(text string) string {
	if len(text) >= 2 && text[0] == '"' && text[len(text)-1] == '"' {
		return text[1 : len(text)-1]
	}
	return text
}

// parameter finds "key=value" in a list, for any of keys.
func parameter(list string, keys ...string) (value string, found bool) {
	for _, part := range split(list, ",;") {
		if key, value, ok := strings.Cut(part, "="); ok && isOneOf(strings.TrimSpace(key), keys) {
			return unquote(strings.TrimSpace(value)), true
		}
	}
	return "", false
}

// hasWord reports whether any run of letters in text is one of words.
func hasWord(text string, words ...string) bool {
	for _, word := range strings.FieldsFunc(text, func(r rune) bool { return !unicode.IsLetter(r) }) {
		if isOneOf(word, words) {
			return true
		}
	}
	return false
}

func isOneOf(word string, words []string) bool {
	for _, each := range words {
		if word == each {
			return true
		}
	}
	return false
}

func startsWithDigit(text string) bool {
	return text != "" && text[0] >= '0' && text[0] <= '9'
}

// withoutParameters returns what comes before a semicolon.
func withoutParameters(text string) string {
	text, _, _ = strings.Cut(text, ";")
	return strings.TrimSpace(text)
}

// scaled multiplies a decimal number by unit, exactly. It returns nil for any other text.
func scaled(text string, unit time.Duration, roundUp bool) *big.Int {
	if !plainNumber.MatchString(text) {
		return nil
	}
	number, _ := new(big.Rat).SetString(text)
	product := new(big.Int).Mul(number.Num(), big.NewInt(int64(unit)))
	product, rest := product.QuoRem(product, number.Denom(), new(big.Int))
	if roundUp && rest.Sign() != 0 {
		product.Add(product, big.NewInt(1))
	}
	return product
}

// count reads text, which is a part of the header of that name, or else complains of that.
// A fraction is rounded down, and what is more than a bucket can count is cut down.
func (p *replyParser) count(name, text string, count *uint64) bool {
	number := scaled(withoutParameters(text), 1, false)
	if number == nil {
		p.complain(name, "%+.40q is not a count", text)
		return false
	}
	if *count = amountMax; number.IsUint64() {
		*count = least(number.Uint64(), amountMax)
	}
	return true
}

// delay does the same for a time from now, or a moment.
func (p *replyParser) delay(name, text string, delay *time.Duration) bool {
	parsed, ok := parseDelay(withoutParameters(text), p.date)
	if !ok {
		p.complain(name, "%+.40q is not a usable time", text)
		return false
	}
	*delay = parsed
	return true
}

func parseDelay(text string, now time.Time) (time.Duration, bool) {
	moment, ok := parseUnixTime(text)
	if !ok {
		if duration, ok := parseDuration(text); ok {
			return duration, true
		}
		moment, ok = parseDate(text)
	}
	// The module's nanoseconds end in that year.
	return greatest(moment.Sub(now), 0), ok && moment.Year() < 2554
}

// longestDelay gives the longest time that a header lists, each followed by unit.
func (p *replyParser) longestDelay(name, unit string) (longest time.Duration, found bool) {
	for _, text := range split(p.headers[name], ",") {
		delay, ok := parseDelay(text+unit, p.date)
		// A number that is too large for a time still asks for a long wait.
		if !ok && strings.Trim(text, "0123456789") == "" {
			delay, ok = windowMax, true
		}
		if ok || p.delay(name, text+unit, &delay) {
			longest, found = greatest(longest, delay), true
		}
	}
	return longest, found
}

// Its size tells whether it counts seconds, milliseconds, microseconds or nanoseconds.
func parseUnixTime(text string) (time.Time, bool) {
	whole := scaled(text, 1, false)
	if whole == nil || !whole.IsUint64() || whole.Uint64() < firstUnixTime {
		return time.Time{}, false
	}
	unit := time.Second
	for count := whole.Uint64(); count/1000 >= firstUnixTime; count /= 1000 {
		unit /= 1000
	}
	seconds, fraction := new(big.Int).QuoRem(scaled(text, unit, true), big.NewInt(1e9), new(big.Int))
	return time.Unix(seconds.Int64(), fraction.Int64()), true
}

// parseDuration reads 30, 2m52.8s, "1 hour" or PT30S.
func parseDuration(text string) (time.Duration, bool) {
	total := scaled(text, time.Second, true)
	if total == nil {
		if parts := isoDuration.FindStringSubmatch(text); parts != nil {
			text = parts[1] + parts[2]
		}
		total = sumOfTimes(text)
	}
	if total == nil || !total.IsInt64() {
		return 0, false
	}
	return time.Duration(total.Int64()), true
}

func sumOfTimes(text string) *big.Int {
	for total := new(big.Int); ; {
		part := timePart.FindStringSubmatch(text)
		if part == nil {
			return nil
		}
		unit, known := timeUnits[part[2]]
		if !known {
			if unit, known = timeUnits[strings.TrimSuffix(part[2], "s")]; !known {
				return nil
			}
		}
		total.Add(total, scaled(part[1], unit, true))
		if text = text[len(part[0]):]; text == "" {
			return total
		}
	}
}

// Names of zones other than those of UTC mean different things in different countries.
func parseDate(text string) (time.Time, bool) {
	days := []string{"Mon, 2 Jan 2006 ", "2006-01-02T", "2006-01-02 ", "2 Jan 2006 ", "Monday, 2-Jan-06 ",
		"Mon, 2-Jan-2006 ", "Mon Jan 2 2006 "}
	zones := []string{" GMT", "Z07:00", " UTC", "Z0700", "Z07", " Z07:00", " Z0700", " -0700 MST", " GMT-0700"}

	if !strings.Contains(text, ":") {
		return time.Time{}, false
	}
	text, _, _ = strings.Cut(strings.ToUpper(text), " (")
	for _, day := range days {
		for _, zone := range zones {
			for _, clock := range []string{"15:04:05", "15:04"} {
				if moment, err := time.Parse(day+clock+zone, text); err == nil {
					return moment, true
				}
			}
		}
	}
	// HTTP defines asctime()'s form, which has no zone, to be in UTC.
	moment, err := time.Parse(time.ANSIC, text)
	return moment, err == nil
}
