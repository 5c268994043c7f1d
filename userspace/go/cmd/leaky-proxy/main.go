// SPDX-License-Identifier: MIT

// leaky-proxy is the server of "leaky proxy". That verb reads the user's options, makes the
// bucket and runs the command; see leaky-proxy(1) for what passes between the two.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"net"
	"net/url"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"time"

	"leaky"
)

const exitUsage = 2

// The options are those of "leaky proxy", with their values in plain numbers.
type options struct {
	terms   leaky.Request
	timeout time.Duration
	hosts   hostPatterns
	listen  string
	to      *url.URL
	llm     bool
	anyone  bool
	quiet   bool
	// The verb reads the variables from standard output, and closes standard input at the end.
	forCommand bool
}

func parseOptions(args []string) (o options, bucket string, err error) {
	flags := flag.NewFlagSet("leaky-proxy", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	number := func(name string, set func(uint32)) {
		flags.Func(name, "", func(text string) error {
			n, err := strconv.ParseUint(text, 10, 32)
			set(uint32(n))
			return err
		})
	}
	number("cost", func(n uint32) { o.terms.Cost = n })
	number("output", func(n uint32) { o.terms.Output, o.terms.ZeroOutput = n, n == 0 })
	number("priority", func(n uint32) { o.terms.Priority = leaky.Priority(n) })
	flags.Func("key", "", func(text string) (err error) {
		o.terms.Key, err = url.PathUnescape(text)
		return err
	})
	flags.BoolVar(&o.terms.Try, "nonblock", false, "")
	flags.BoolVar(&o.terms.FailFast, "fail-fast", false, "")
	flags.DurationVar(&o.timeout, "timeout", 0, "")
	flags.StringVar(&o.listen, "listen", "127.0.0.1:0", "")
	flags.BoolVar(&o.llm, "llm", false, "")
	flags.BoolVar(&o.anyone, "anyone", false, "")
	flags.BoolVar(&o.quiet, "quiet", false, "")
	flags.BoolVar(&o.forCommand, "for-command", false, "")
	// The flag package would repeat a bad value in its message, and a URL may hold a password.
	var hosts, targets []string
	flags.Func("host", "", func(text string) error { hosts = append(hosts, text); return nil })
	flags.Func("to", "", func(text string) error { targets = append(targets, text); return nil })

	if err := flags.Parse(args); err != nil || flags.NArg() != 1 {
		return o, "", errors.New("leaky-proxy is run by 'leaky proxy'; see 'leaky proxy --help'")
	}
	if o.hosts, err = parseHosts(hosts); err != nil {
		return o, "", err
	}
	for _, text := range targets {
		if o.to, err = parseTarget(text); err != nil {
			return o, "", err
		}
	}
	// A port alone means loopback, where net.Listen would take it to mean every address.
	if port := strings.TrimPrefix(o.listen, ":"); strings.Trim(port, "0123456789") == "" {
		o.listen = "127.0.0.1:" + port
	}
	return o, flags.Arg(0), o.terms.Check()
}

func main() {
	log.SetFlags(0)
	log.SetPrefix("leaky: ")
	o, name, err := parseOptions(os.Args[1:])
	if err != nil {
		log.Print(err)
		os.Exit(exitUsage)
	}
	if err := run(o, name); err != nil {
		log.Fatal(err)
	}
}

func run(o options, name string) error {
	// A core dump would put the authority's key, and the requests' credentials, on the disk.
	if err := syscall.Setrlimit(syscall.RLIMIT_CORE, &syscall.Rlimit{}); err != nil {
		return err
	}
	ended := whenEnded(o.forCommand)

	bucket, err := leaky.Open(name)
	if err != nil {
		return err
	}
	if o.terms.Key != "" && !bucket.TakesKeys() {
		return fmt.Errorf("%s: --key needs a bucket whose requests bring their keys", name)
	}
	listener, err := net.Listen("tcp", o.listen)
	if err != nil {
		return err
	}
	address := reachableAt(listener.Addr().(*net.TCPAddr))
	variables := []string{"LEAKY_PROXY=http://" + address}
	if o.to != nil {
		// This reads NO_PROXY, which the next step changes.
		variables = append(variables, directVariables(address)...)
	}
	up, err := upstreamFromEnvironment(o, address)
	if err != nil {
		return err
	}
	p, err := newProxy(o, bucket, up, log.Default())
	if err != nil {
		return err
	}

	if o.to == nil {
		directory, remove, err := makeDirectory(o.anyone)
		if err != nil {
			return err
		}
		defer remove()
		trust, err := trustVariables(directory, p.authority.certificate, address, o.anyone)
		if err != nil {
			return err
		}
		variables = append(append(variables, proxyVariables(address)...), trust...)
	}
	announce(variables, o.forCommand)

	failed := make(chan error, 1)
	go func() { failed <- p.serve(listener) }()
	select {
	case err = <-failed:
	case <-ended:
		p.close()
		if o.forCommand && p.paced.Load() == 0 {
			log.Printf("%s: no request came through the proxy, so nothing was paced; %s", name, o.advice())
		}
	}
	return err
}

func (o options) advice() string {
	switch {
	case o.to != nil:
		return "give the command $LEAKY_PROXY as its base URL"
	case o.hosts != nil:
		return "check --host, and that the command obeys https_proxy"
	}
	return "check that the command obeys https_proxy"
}

// whenEnded returns a channel that is closed when the proxy is to end. A command may need
// the proxy in order to end cleanly, so a signal that reaches both is left to the command.
func whenEnded(forCommand bool) <-chan struct{} {
	ended, signals := make(chan struct{}), make(chan os.Signal, 1)
	signal.Ignore(syscall.SIGPIPE)
	if forCommand {
		signal.Ignore(syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGTTOU)
	} else if signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM); !signal.Ignored(syscall.SIGHUP) {
		signal.Notify(signals, syscall.SIGHUP)
	}
	go func() {
		defer close(ended)
		if forCommand {
			io.Copy(io.Discard, os.Stdin)
		} else {
			<-signals
		}
	}()
	return ended
}

// announce gives the variables to the verb, or else prints them for a shell.
func announce(variables []string, forCommand bool) {
	for _, variable := range variables {
		if forCommand {
			fmt.Print(variable, "\x00")
		} else {
			name, value, _ := strings.Cut(variable, "=")
			fmt.Printf("export %s='%s'\n", name, strings.ReplaceAll(value, "'", `'\''`))
		}
	}
	if forCommand {
		fmt.Print("\x00")
	}
}

func reachableAt(listening *net.TCPAddr) string {
	if listening.IP.IsUnspecified() {
		return net.JoinHostPort("127.0.0.1", strconv.Itoa(listening.Port))
	}
	return listening.String()
}
