// SPDX-License-Identifier: MIT

package leaky

import (
	"bufio"
	"fmt"
	"net/http"
	"net/textproto"
	"os"
	"reflect"
	"regexp"
	"sort"
	"strconv"
	"strings"
	"testing"
	"time"
)

var tableTime = time.Unix(1800000000, 0)

type replyCase struct {
	title  string
	status int
	lines  []string
	wanted []string
}

func readTable(t testing.TB) (cases []*replyCase) {
	table, err := os.ReadFile("../lib/reply/cases")
	if err != nil {
		t.Fatal(err)
	}
	var one *replyCase
	for _, line := range strings.Split(string(table), "\n") {
		switch word, rest, _ := strings.Cut(line, " "); word {
		case "case":
			one = &replyCase{title: rest}
			one.status, _ = strconv.Atoi(strings.Fields(rest)[0])
			cases = append(cases, one)
		case ">":
			one.lines = append(one.lines, rest)
		case "=":
			one.wanted = append(one.wanted, rest)
		}
	}
	return cases
}

// asParsed gives the last reply in a case's lines, as net/http would. The table also has
// what curl and wget print, which only libleaky is ever given.
func (c *replyCase) asParsed(lineEnd string) (status int, header http.Header) {
	var margin, text string
	for _, line := range c.lines {
		if found := regexp.MustCompile(`^( *)HTTP/[\d.]+ (\d+)`).FindStringSubmatch(line); found != nil {
			margin, text = found[1], ""
			status, _ = strconv.Atoi(found[2])
		} else if strings.HasPrefix(line, margin) {
			text += line[len(margin):] + lineEnd
		}
	}
	if c.status != 0 {
		status = c.status
	}
	fields, _ := textproto.NewReader(bufio.NewReader(strings.NewReader(text + lineEnd))).ReadMIMEHeader()
	return status, http.Header(fields)
}

func factsOf(reply Reply, err error) (facts []string) {
	if reply.Refused {
		facts = append(facts, fmt.Sprintf("refused %.15g", reply.RetryAfter.Seconds()))
	}
	for _, a := range reply.Allowances {
		unit := [...]string{UnitRequests: "requests", UnitCost: "cost", UnitOutput: "output"}[a.Unit]
		facts = append(facts, fmt.Sprintf("%s %d/%d %.15g %.15g [%s]", unit, a.Left, a.Of, a.For.Seconds(), a.Steady.Seconds(), a.Name))
	}
	if err != nil {
		facts = append(facts, "unread "+strings.Fields(err.Error())[2])
	}
	sort.Strings(facts)
	return facts
}

func TestTheTableOfReplies(t *testing.T) {
	cases := readTable(t)
	if len(cases) == 0 {
		t.Fatal("the table is empty")
	}
	for _, c := range cases {
		sort.Strings(c.wanted)
		for _, lineEnd := range []string{"\n", "\r\n"} {
			status, header := c.asParsed(lineEnd)
			if facts := factsOf(parseReply(status, header, tableTime)); !reflect.DeepEqual(facts, c.wanted) {
				t.Errorf("case %s: wanted %q, saw %q", c.title, c.wanted, facts)
			}
		}
	}
	t.Log(len(cases), "cases")
}

func TestFormsOfAHint(t *testing.T) {
	for text, wanted := range map[string]time.Duration{
		"1d2h": 26 * time.Hour, "30 seconds": 30 * time.Second, "1h30min": 90 * time.Minute, "PT1M30S": 90 * time.Second,
		"250µs": 250 * time.Microsecond, "Fri Jan 15 08:00:09 2027": 9 * time.Second,
		"2027-01-15 09:00:09 +0100": 9 * time.Second, "2027-01-15T08:00:09": 0, "Fri, 15 Jan 2027 08:00:09 CST": 0,
		"1e99": 0, "p": 0, strings.Repeat("0", valueMax) + "7": 0,
	} {
		reply, err := parseReply(429, http.Header{"Retry-After": {text}}, tableTime)
		if !reply.Refused || reply.RetryAfter != wanted || (err != nil) != (wanted == 0) {
			t.Errorf("%q: wanted %v, saw %+v and %v", text, wanted, reply, err)
		}
	}
}

// Whatever a server says, the module must be able to take the reply, and a log the message.
func FuzzReply(f *testing.F) {
	for _, c := range readTable(f) {
		f.Add(c.status, strings.Join(c.lines, "\n"))
	}
	f.Add(429, "Retry-After: \033[2j\xff")
	printable := regexp.MustCompile(`^[ -~]*$`)
	f.Fuzz(func(t *testing.T, status int, text string) {
		header := http.Header{}
		for _, line := range strings.Split(text, "\n") {
			if name, value, _ := strings.Cut(line, ":"); printable.MatchString(name) {
				header.Add(name, strings.TrimSpace(value))
			}
		}
		reply, err := parseReply(status, header, tableTime)
		good := len(reply.Allowances) <= allowancesMax && reply.RetryAfter >= 0 && (err == nil || printable.MatchString(err.Error()))
		for _, a := range reply.Allowances {
			good = good && a.Left <= amountMax && a.Of <= amountMax && a.For >= 0 && a.Unit <= UnitOutput &&
				len(a.Name) <= nameMax && printable.MatchString(a.Name) && (a.Steady == 0 || a.Of > a.Left)
		}
		if !good {
			t.Errorf("%+v, %q", reply, err)
		}
	})
}
