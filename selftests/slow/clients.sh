#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Clients in several languages, timed. Unlike the rest of this directory it needs
# the instruction clock, so it is a step of its own: "clients".

# shellcheck source=selftests/scripts/cli.sh
. ../scripts/cli.sh
# shellcheck source=selftests/scripts/nginx.sh
. ../scripts/nginx.sh

[[ $LEAKY_CLOCK == instructions ]] || fail "this needs --clock instructions"
recipes=${LEAKY_TESTS%/build/*}/docs/recipes

teardown() {
	stop_nginx
	leaky rm crawl
}

now_ms() {
	echo $((${EPOCHREALTIME/./} / 1000))
}

# stat_of NAME: prints that number from the bucket's JSON.
stat_of() {
	[[ $(leaky stat crawl --json) =~ \"$1\":\ *([0-9]+) ]] && echo "${BASH_REMATCH[1]}"
}

await_waiting() {
	local tries

	for ((tries = 0; tries < 3000; tries++)); do
		[[ $(stat_of waiting) != "$1" ]] || return 0
		sleep 0.02
	done
	fail "line ${BASH_LINENO[0]}: wanted $1 waiting, saw $(stat_of waiting)"
}

# one_by_one NAME COMMAND...: gives a client each URL when it has fetched the one
# before, so that its turns mingle with those of the others.
one_by_one() {
	local url status to from

	mkfifo "$1.to" "$1.from"
	"${@:2}" <"$1.to" >"$1.from" &
	exec {to}>"$1.to" {from}<"$1.from"
	while read -r url; do
		echo "$url" >&"$to"
		read -r status _ <&"$from"
		echo "$status $1"
	done <urls
	exec {to}>&-
	wait $!
}

# fetch_in_four_ways PAGES: in a new directory, four clients that start together each fetch
# that many pages from a server that allows ten a second. They start at $started_ms.
fetch_in_four_ways() {
	local clients=() client

	cd "$(mktemp -d -p .)" || return
	start_nginx "$1" 10
	leaky hold crawl 1h
	{
		one_by_one bash "$recipes/fetch.sh" & clients+=($!)
		one_by_one go "$here/go_client" & clients+=($!)
		one_by_one httpx python3 "$here/http_client.py" httpx & clients+=($!)
		one_by_one requests python3 "$here/http_client.py" requests & clients+=($!)
	} >>answers
	await_waiting 4
	started_ms=$(now_ms)
	leaky resume crawl
	for client in "${clients[@]}"; do
		wait "$client"
	done
	stop_nginx
}

test_four_clients_use_the_servers_limit_and_are_never_refused() {
	local used

	# Too fast a bucket shows that the server does refuse, and loads every program.
	leaky create crawl --rate 12/s
	fetch_in_four_ways 8
	(($(answered 429) > 0))

	leaky rm crawl
	leaky create crawl --rate 10/s
	fetch_in_four_ways 25
	expect_eq '100 0 100' "$(answered 200) $(answered 429) $(stat_of turns)"
	expect_eq 100 "$(grep -c ^200 answers)"

	# At the limit, the last request would arrive 99 periods after the start.
	used=$(awk -v start="$started_ms" 'END { printf "%.1f", 100 * 9900 / ($1 * 1000 - start) }' access.log)
	echo "# the clients used $used% of the server's limit" >&"$report"
	((${used%.*} >= 95))
}

# start_crawler SITES PAGES: in a new directory, the recipe is given that many pages of each
# site, and 16 of the first five. It starts at $started_ms, when all its workers are ready.
start_crawler() {
	local n page

	cd "$(mktemp -d -p .)" || return
	start_sites 200 1 20
	for ((n = 1; n <= $1; n++)); do
		for ((page = 0; page < (n <= 5 ? 16 : $2); page++)); do
			echo "http://127.0.1.$n:8080/index.html?$page"
		done
	done >urls
	leaky hold crawl 1h
	"$recipes/crawler.py" <urls >answers 2>errors &
	crawler=$!
	await_waiting $((4 * $1))
	started_ms=$(now_ms)
	leaky resume crawl
}

# requests_in FROM_MS TO_MS [HOST]: how many the server answered then.
requests_in() {
	awk -v from="$1" -v to="$2" -v host="${3-}" \
		'$1 * 1000 >= from && $1 * 1000 < to && (!host || $3 == host) { n++ } END { print n + 0 }' \
		access.log
}

test_a_crawler_keeps_to_each_sites_limit_and_uses_the_total() {
	local crawler create workers held=127.0.1.7 held_ms used

	# Too fast a bucket shows that both of the server's limits refuse, and loads every program.
	leaky create crawl --rate 30/s --fair
	start_crawler 5 16
	wait "$crawler"
	stop_nginx
	grep -q 'by zone "each"' error.log
	grep -q 'by zone "all"' error.log

	leaky rm crawl
	read -ra create < <(grep 'leaky create' "$recipes/crawler.py")
	"${create[@]}"
	start_crawler 200 4
	leaky hold crawl 25s --key $held
	held_ms=$(now_ms)
	sleep 12
	mapfile -t workers < <(pgrep -P "$crawler")
	expect_eq 4 ${#workers[@]}
	kill -KILL "${workers[0]}"
	expect_status 1 wait "$crawler"
	stop_nginx

	expect_eq '' "$(grep -B2 ' 429 ' access.log)"
	expect_match '^crawler.py: a worker died[^:]*$' "$(<errors)"
	expect_eq '0 0' "$(stat_of waiting) $(stat_of active)"
	# Worker N has the pages whose numbers leave N by 4. Three of them must lack none.
	expect_eq 3 "$(sed 's/^/200 /' urls | grep -Fxf answers | awk -F? '{ n[$2 % 4]++ }
		END { for (worker in n) whole += n[worker] == 215; print whole }')"
	expect_eq 0 "$(requests_in "$held_ms" $((held_ms + 24900)) $held)"
	(($(requests_in "$held_ms" $((held_ms + 99000)) $held) >= 3))

	# For 30 s most sites have pages left. In the end only five have, and their own limits bind.
	used=$(requests_in "$started_ms" $((started_ms + 30000)))
	echo "# the crawler made $used of the 600 requests that the server allows in 30 s" >&"$report"
	((used >= 570))
}

exec {report}>&1
run_tests "$@"
