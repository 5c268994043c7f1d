#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Real clients under "leaky proxy", against nginx over TLS. "run" starts this in a guest.

# shellcheck source=selftests/scripts/cli.sh
. ../scripts/cli.sh
# shellcheck source=selftests/scripts/nginx.sh
. ../scripts/nginx.sh

[[ $LEAKY_CLOCK == instructions ]] || fail "this needs --clock instructions"
PATH=$PATH:$PROGRAMS
export SSL_CERT_FILE=site.pem

teardown() {
	stop_nginx
	leaky rm crawl
}

# stat_of NAME: prints that number from the bucket's JSON.
stat_of() {
	[[ $(leaky stat crawl --json) =~ \"$1\":\ *([0-9]+) ]] && echo "${BASH_REMATCH[1]}"
}

make_repository() {
	local n

	git init -q source
	for n in {1..5}; do
		echo "$n" >"source/$n"
		git -C source add "$n"
		git -C source -c user.name=test -c user.email=test@site.test commit -qm "$n"
	done
	git -C source update-server-info
}

# Pages, a repository of git, an index of pip and a registry of npm, all as plain files.
make_site() {
	local n wheel

	mkdir -p www/pages
	for n in {1..30}; do
		echo "page $n" >"www/pages/$n"
		echo "<a href=$n>$n</a>" >>www/pages/index.html
	done
	make_repository
	mv source/.git www/repository

	for n in p{1..3}; do
		wheel=$n-1-py3-none-any.whl
		mkdir -p "www/simple/$n" "$n-1.dist-info" "www/npm/$n" package
		printf 'Metadata-Version: 2.1\nName: %s\nVersion: 1\n' "$n" >"$n-1.dist-info/METADATA"
		echo 'Wheel-Version: 1.0' >"$n-1.dist-info/WHEEL"
		python3 -m zipfile -c "www/simple/$n/$wheel" "$n-1.dist-info"
		echo "<!DOCTYPE html><a href=$wheel>$wheel</a>" >"www/simple/$n/index.html"

		echo "{\"name\": \"$n\", \"version\": \"1.0.0\"}" >package/package.json
		tar -czf "www/npm/$n.tgz" package
		cat >"www/npm/$n/index.html" <<-END
			{"name": "$n", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0":
			 {"name": "$n", "version": "1.0.0", "dist": {"tarball": "$secure_site/npm/$n.tgz"}}}}
		END
	done
}

# Runs every client at once in a new directory, and fails if any does.
all_clients() {
	local pages=("$secure_site"/pages/{1..30}) clients=() client

	cd "$(mktemp -d -p .)" || return
	export HOME=$PWD PATH=$NODE_BIN:$PATH
	curl -fsS "${pages[@]}" >curl.out & clients+=($!)
	wget -nv -r -np "$secure_site/pages/" -o wget.log & clients+=($!)
	git clone -q "$secure_site/repository" & clients+=($!)
	python3 -m pip download -q --disable-pip-version-check -i "$secure_site/simple" p{1..3} & clients+=($!)
	npm install --prefix . --no-audit --no-update-notifier --registry "$secure_site/npm" p{1..3} & clients+=($!)
	python3 -c 'import sys, urllib.request as r; [r.urlopen(u).read() for u in sys.argv[1:]]' \
		"${pages[@]}" & clients+=($!)
	fetch "${pages[@]}" & clients+=($!)
	node -e 'process.argv.slice(1).map(async url => assert((await fetch(url)).ok))' "${pages[@]}" &
	clients+=($!)
	for client in "${clients[@]}"; do
		wait "$client" || return
	done
	[[ -e site.test:8443/pages/30 && -e repository/5 && -e p3-1-py3-none-any.whl && -d node_modules/p3 ]]
}

test_real_clients_together_use_the_limit_and_are_never_refused() {
	local proxy tries started_ms requests used

	make_site
	start_secure_site 10
	export secure_site
	export -f all_clients
	# One turn for all its requests shows that the server does refuse.
	leaky run crawl --rate 10/s -- curl -sS --cacert site.pem "$secure_site/pages/[1-30]" >/dev/null
	echo "# under leaky run, $(answered 429) of curl's 30 requests were refused" >&"$report"
	(($(answered 429) > 20))
	: >access.log

	# The clock starts when all are waiting: 30 each of Go and Node, 3 of npm, and the other five.
	leaky hold crawl 1h
	SSL_CERT_FILE=$PWD/site.pem leaky proxy crawl -- bash -c all_clients &
	proxy=$!
	for ((tries = 0; $(stat_of waiting) < 66; tries++)); do
		((tries < 1000)) || fail "only $(stat_of waiting) requests are waiting"
		sleep 0.1
	done
	started_ms=$((${EPOCHREALTIME/./} / 1000))
	leaky resume crawl
	wait "$proxy"
	stop_nginx

	requests=$(wc -l <access.log)
	used=$(awk -v start="$started_ms" 'END { printf "%.1f", 100 * (NR - 1) * 100 / ($1 * 1000 - start) }' access.log)
	awk '{ n[$4]++ } END { for (agent in n) print "#", agent, n[agent] }' access.log | cut -c-60 >&"$report"
	echo "# $requests requests used $used% of the server's limit, and $(answered 429) were refused" >&"$report"
	expect_eq "0 $requests" "$(answered 429) $(($(stat_of turns) - $(stat_of given_back) - 1))"
	expect_eq 8 "$(cut -d' ' -f4 access.log | sort -u | wc -l)"
	((${used%.*} >= 95))
}

test_java_is_paced() {
	start_secure_site 10
	gives 0 'page$' leaky proxy crawl --rate 10/s -- java -Xint -cp "$PROGRAMS" Fetch "$secure_site/"
	expect_eq 1 "$(stat_of turns)"
}

test_git_over_ssh_takes_one_turn_for_a_connection() {
	make_repository
	# This stands in for ssh, and runs the remote command here.
	# shellcheck disable=SC2016 # for that script's shell
	printf '#!/bin/bash\neval "${!#}"\n' >ssh
	chmod +x ssh
	leaky create crawl --rate 1/s
	eval "$(grep GIT_SSH_COMMAND "$here/../../docs/proxy.md" | sed s/github/crawl/)"
	PATH=$PWD:$PATH git clone -q "site.test:$PWD/source" copy
	expect_eq '5 1' "$(<copy/5) $(stat_of turns)"
}

test_the_module_takes_a_turn_outside_the_checkout() {
	start_nginx 1
	leaky create crawl --rate 1/s
	gives 0 "^200 $site/1\$" outside <urls
	expect_eq 1 "$(stat_of turns)"
}

exec {report}>&1
run_tests "$@"
