#!/bin/bash
# SPDX-License-Identifier: MIT
#
# Fetches URLs at a bucket's pace, without the leaky command. A line of input is
# a URL and, if its wait has a limit, that many milliseconds.
#
#	leaky create crawl --rate 3/s
#	./fetch.sh <urls

# open_gate NAME: looks first, since <> would create a plain file that limits nothing.
open_gate() {
	[[ -c /dev/leaky.d/$1 ]] || { echo "/dev/leaky.d/$1: no such file" >&2; return 1; }
	exec {gate}<>"/dev/leaky.d/$1" && gate_name=$1 gate_owner=$BASHPID
}

# ask [WORD...]: waits for a turn, or fails and leaves the reason in $answer.
# This and finish take words of leaky(4), such as cost=500.
ask() {
	answer=error
	# A background job opens the gate for itself, or it might read another's answer.
	if [[ $gate_owner != "$BASHPID" ]]; then
		exec {gate}>&-
		open_gate "$gate_name" || return
	fi
	echo ask 1 lease "$@" >&"$gate" && read -r _ answer <&"$gate" && [[ ${answer%% *} == ok ]]
}

# finish [WORD...]: ends the lease.
# shellcheck disable=SC2120 # this program reports no true cost
finish() {
	echo "done" 1 "$@" >&"$gate"
}

open_gate crawl || exit
status=0
while IFS=$' \t\r' read -r url limit _ || [[ $url ]]; do
	[[ $url ]] || continue
	if ask ${limit:+"timeout_ms=$limit"}; then
		curl -sS -o /dev/null -w '%{http_code} %{url}\n' --url "$url" || status=1
		finish
	else
		echo "$url: no turn: $answer" >&2
		status=1
	fi
done
exit "$status"
