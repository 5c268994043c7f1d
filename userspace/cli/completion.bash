# SPDX-License-Identifier: MIT
# shellcheck shell=bash
#
# Completion for leaky(1). Verbs, options and their values come from the command itself.

_leaky_offer() {
	mapfile -t COMPREPLY < <(compgen "$@" -- "$current")
}

_leaky_buckets() {
	local node

	[[ ! -c /dev/leaky ]] || echo default
	for node in /dev/leaky.d/*; do
		# compgen expands its words, so it must see nothing but valid names.
		[[ ! -c $node || ${node##*/} == *[^A-Za-z0-9_.-]* ]] || echo "${node##*/}"
	done
}

# The command of "leaky run" or "leaky proxy", which starts at word $1.
_leaky_command() {
	if declare -F _command_offset >/dev/null; then
		_command_offset "$1"
	elif (($1 == COMP_CWORD)); then
		_leaky_offer -c
	else
		_leaky_offer -f
	fi
}

_leaky() {
	local current=${COMP_WORDS[COMP_CWORD]#=} verb=${COMP_WORDS[1]} help word option='' name='' i

	COMPREPLY=()
	if ((COMP_CWORD == 1)) || [[ $verb == help ]]; then
		_leaky_offer -W "--help --version $(leaky --help | sed -n 's/^  \([a-z]*\)  *[A-Z].*/\1/p')"
		return
	fi
	help=$(leaky "$verb" --help 2>/dev/null | grep -E '^ +(-., )?--') || return

	for ((i = 2; i < COMP_CWORD; i++)); do
		word=${COMP_WORDS[i]}
		if [[ $option ]]; then
			[[ $word == = ]] || option=''
		elif [[ $verb =~ ^(run|proxy)$ && $word == -- ]]; then
			_leaky_command $((i + 1))
			return
		elif [[ $word == -* ]]; then
			[[ ! $help =~ \ "$word"(,\ [a-z-]+)?\ [A-Z] ]] || option=$word
			# A value that is optional follows only a "=".
			[[ ${COMP_WORDS[i + 1]} != = ]] || option=$word
		elif [[ $verb =~ ^(run|proxy)$ && $name ]]; then
			_leaky_command "$i"
			return
		else
			name=$word
		fi
	done

	if [[ $option == --group ]]; then
		_leaky_offer -g
	elif [[ $option == --headers ]]; then
		compopt -o default
	elif [[ $option ]]; then
		_leaky_offer -W "$(leaky --values "$option")"
	elif [[ $current == -* ]]; then
		_leaky_offer -W "$(grep -o -- '--[a-z-]*' <<<"$help" | sort -u)"
	elif [[ $verb == apply || $verb == save || $verb == restore ]]; then
		compopt -o default
	elif [[ $verb =~ ^(run|proxy)$ && $name ]]; then
		_leaky_command "$COMP_CWORD"
	elif [[ ! $name && ! $verb =~ ^(ls|top|create|retime|reload)$ ]]; then
		_leaky_offer -W "$(_leaky_buckets)"
	fi
}

complete -F _leaky leaky
