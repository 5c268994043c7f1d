#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# "leaky proxy" as a verb, with curl and nginx. The server's own tests are in host/go_test.sh.

# shellcheck disable=SC2016 # the commands' own shells expand these
# shellcheck source=selftests/scripts/cli.sh
. ../scripts/cli.sh
# shellcheck source=selftests/scripts/nginx.sh
. ../scripts/nginx.sh

teardown() {
	stop_nginx
	[[ ! -c /dev/leaky.d/web ]] || leaky rm web
}

test_each_request_has_a_turn_on_the_terms_given() {
	start_secure_site 1000000
	SSL_CERT_FILE=site.pem gives 0 '^(page.){3}page$' leaky proxy web --key-quota 99/h --cost 5 \
		--host other.test --host site.test -- curl -sS "$secure_site/?[1-4]"
	gives 0 '"key": ?"site.test".*"turns": ?4, ?"cost": ?20' leaky keys web --json
}

test_a_bad_certificate_another_user_and_a_lost_bucket_are_refused() {
	start_secure_site 1000000
	gives 0 'certificate could not be verified.*unknown authority' \
		leaky proxy web --rate 100/s -- curl -sS "$secure_site"
	export SSL_CERT_FILE=site.pem
	gives 56 'serves only user 0, and the connection is from user 1002.*403' \
		leaky proxy web -- "${bob[@]}" curl -sSk "$secure_site"
	gives 0 'no turn is free.503$' leaky proxy web -qw0 -- \
		sh -c 'leaky hold web 1h; curl -sSw "%{http_code}" "$0"' "$secure_site"
	gives 0 'the bucket was removed.503$' leaky proxy web -- \
		sh -c 'leaky rm web; curl -sSw "%{http_code}" "$0"' "$secure_site"
	expect_eq '' "$(<access.log)"

	gives 0 '^page$' leaky proxy web --rate 100/s --anyone -- "${bob[@]}" curl -sS "$secure_site"
}

test_signals_and_the_status_pass_and_nothing_is_left() {
	mkdir -m 700 temporary
	export XDG_RUNTIME_DIR=$PWD/temporary
	gives 7 '^leaky: web: no request came through' leaky proxy web --rate 1/s -- sh -c 'exit 7' <&-
	gives 127 "cannot run 'missing'" leaky proxy web missing
	gives 9 '' leaky proxy web sh -c 'trap "exit 9" USR1; kill -USR1 $PPID; sleep 1'
	gives 143 '' leaky proxy web sh -c 'kill $PPID; exec sleep 60'
	# A command that is told to end with its whole group can still use the proxy.
	gives 0 'start it with --to' setsid --wait leaky proxy web \
		sh -c 'trap "" TERM; kill 0; sleep 1; curl -sS --noproxy "*" "$LEAKY_PROXY"'
	expect_eq '' "$(ls temporary)"
	gives 143 'leaky-proxy has died' leaky proxy web sh -c 'kill -KILL "$(pgrep -P $PPID leaky-proxy)"; exec sleep 60'
}

test_without_a_command_it_serves_a_base_url_until_it_is_stopped() {
	local line

	start_secure_site 1000000
	mkfifo variables
	SSL_CERT_FILE=site.pem leaky proxy web --quota 9/h --listen 8081 --to "$secure_site" >variables &
	read -r line <variables
	expect_eq "export LEAKY_PROXY='http://127.0.0.1:8081'" "$line"
	gives 0 '^page$' curl -sS http://127.0.0.1:8081/
	gives 1 'address already in use' leaky proxy web --listen 8081 -- touch ran
	kill $!
	wait $!
	[[ ! -e ran ]]
}

test_a_call_of_the_base_url_does_not_go_to_the_users_own_proxy() {
	start_secure_site 1000000
	SSL_CERT_FILE=site.pem http_proxy=http://127.0.0.1:8082 gives 0 '^page$' \
		leaky proxy web --quota 9/h --to "$secure_site" -- sh -c 'curl -sS "$LEAKY_PROXY"'
}

test_bad_usage_runs_nothing() {
	gives 2 'missing NAME' leaky proxy -- touch ran
	gives 2 'leave out --host' leaky proxy web --to https://a.test --host a.test touch ran
	gives 1 'web' leaky proxy web touch ran
	gives 2 '--host takes one host' leaky proxy web --rate 1/s --host a.test,b.test touch ran
	gives 1 '--key needs' leaky proxy web --key a touch ran
	cp "$userspace/bin/leaky" .
	gives 1 'install the package leaky-proxy' ./leaky proxy web touch ran
	[[ ! -e ran ]]
}

run_tests "$@"
