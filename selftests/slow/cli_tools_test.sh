#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# The command beside other programs: promtool, a pty, tmux, man and bash's completion.

# shellcheck source=selftests/scripts/cli.sh
. ../scripts/cli.sh

test_metrics_pass_promtool() {
	leaky wait b --rate 1/h --quota 5/d --cost 2
	gives 75 '' leaky wait -n b
	leaky create fleet --rate 1/s --shared
	leaky follow b --left 7 --until 1h --name 'a\b"'
	leaky stat --prometheus >sample
	gives 0 '^$' promtool check metrics <sample
	grep -Fx 'leaky_ended_total{bucket="b",result="not_free"} 1' sample
	grep -Fx 'leaky_limit_used{bucket="b",limit="1",kind="quota"} 2' sample
	grep -Fx 'leaky_limit_window_seconds{bucket="default",limit="0",kind="rate"} 0.100000000' sample
	grep -Fx 'leaky_wait_seconds_bucket{bucket="b",le="0.001048576"} 1' sample
}

start_tmux() {
	tmux=(tmux -S "$PWD/socket" -f /dev/null)
	"${tmux[@]}" new-session -d -x 100 -y 12 'PS1=ready: bash --norc'
	await_screen ready:
}

type_in() {
	"${tmux[@]}" send-keys "$@"
}

await_screen() {
	for _ in {1..300}; do
		text=$("${tmux[@]}" capture-pane -p)
		[[ ! $text =~ $1 ]] || return 0
		sleep 0.2
	done
	fail "wanted /$1/ on the screen, saw: $text"
}

test_a_long_wait_is_noted_only_on_a_terminal() {
	leaky wait b --rate 1/h
	gives 75 '^leaky: b: timed out[^:]*$' leaky wait b -w 3
	start_tmux
	type_in 'leaky wait b; echo "status $?"' Enter
	await_screen 'leaky: b: still waiting, with 1 in line \(next turn in .* by rate 1/h\)'
	leaky reset b
	await_screen 'status 0'
	gives 0 '"interrupted": 0' leaky stat b --json
	"${tmux[@]}" kill-server
}

test_ctrl_c_reaches_the_command_and_ends_a_loop() {
	start_tmux
	type_in "for i in 1 2; do leaky run b --gap 1ms sh -c 'echo in\$0; sleep 1000' \$i; done" Enter
	await_screen in1
	type_in C-c 'echo "status $?"' Enter
	await_screen 'status 130'
	gives 0 '1 submitted, 1 served' leaky stat b
	"${tmux[@]}" kill-server
}

test_top_follows_the_line_and_restores_the_terminal() {
	leaky wait web --rate 1/h --capacity 2
	start_tmux
	type_in 'stty -g >before; leaky top -d 0.2' Enter
	await_screen 'NAME +WAITING.*web +0 \[ {10}\] .* next turn in'
	leaky wait web &
	await_screen 'web +1 \[##### {5}\]'
	type_in C-z
	await_screen 'stty -g.*Stopped'
	type_in fg Enter
	leaky reset web
	await_screen 'web +0 .*q quits'
	type_in q
	await_screen 'stty -g.*fg.*ready:'
	type_in 'stty -g | cmp - before; echo "status $?"' Enter
	await_screen 'status 0'
	"${tmux[@]}" kill-server
}

tab() {
	COMP_WORDS=(leaky "$@")
	COMP_CWORD=$#
	_leaky
}

test_every_verb_has_help_a_manual_and_completion() {
	local top=${userspace%/build/*} manual verbs verb option

	# shellcheck source=userspace/cli/completion.bash
	. "$top/userspace/cli/completion.bash"
	manual=$(<"$top/docs/man/leaky.1")
	gives 0 '^leaky [0-9.]+$' leaky --version
	mapfile -t verbs < <(leaky --help | sed -n 's/^  \([a-z]*\)  *[A-Z].*/\1/p')
	expect_eq 22 "${#verbs[@]}"
	for verb in "${verbs[@]}"; do
		gives 0 "^usage: leaky $verb .*Examples:.*leaky $verb" leaky "$verb" --help
		grep -q "^.SY \"leaky $verb\"" "$top/docs/man/leaky.1"
		tab "$verb" --
		expect_match '--help' "${COMPREPLY[*]}"
		for option in "${COMPREPLY[@]}"; do
			[[ $manual == *"${option//-/\\-}"* ]] || fail "leaky(1) lacks $option"
		done
	done
	leaky create web --rate 1/s
	tab run -w 5 --cost = 2 w
	expect_eq web "${COMPREPLY[*]}"
	tab wait web --priority h
	expect_eq high "${COMPREPLY[*]}"
	tab set web --shared = n
	expect_eq none "${COMPREPLY[*]}"
	tab set --shared = api w
	expect_eq web "${COMPREPLY[*]}"
	tab run -n web promto
	expect_eq promtool "${COMPREPLY[0]}"
	tab proxy web --llm --host a.example promto
	expect_eq promtool "${COMPREPLY[0]}"
	tab follow web --counts o
	expect_eq output "${COMPREPLY[*]}"
	tab create --follow --ra
	expect_eq --rate "${COMPREPLY[*]}"
	tab re
	expect_eq 'resume reset restore retime reload' "${COMPREPLY[*]}"
}

run_tests "$@"
