# shellcheck shell=bash
# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause

# Offers the lines of standard input. Unlike compgen -W, this never expands a rule's name.
_rdmatunectl_offer() {
	local line

	while IFS= read -r line; do
		[[ $line == "$cur"* ]] && printf -v line %q "$line" && COMPREPLY+=("$line")
	done
}

_rdmatunectl_words() {
	_rdmatunectl_offer < <(printf '%s\n' "$@")
}

_rdmatunectl_peers() {
	_rdmatunectl_offer < <(rdmatunectl peers --no-legend 2>/dev/null | cut -d' ' -f1)
}

_rdmatunectl_rules() {
	_rdmatunectl_offer < <(rdmatunectl check --json=pretty 2>/dev/null |
		sed -n 's/^ *"name": "\([^"\\]*\)",\?$/\1/p')
}

_rdmatunectl_setting() {
	local key=${cur%%=*}

	if [[ $cur != *=* ]]; then
		compopt -o nospace 2>/dev/null
		_rdmatunectl_words {survive,fail_within,ack_timeout,retry_count,rnr_retry,rnr_timer,mtu}= \
			connect.{timeout,initial_timeout,retries,backoff}= adapt.{survive,connect}_max=
		[[ $1 == defaults ]] && _rdmatunectl_words {mode,probes,decay}= paths.{cache,notices}= \
			queries.{window,window_max,widen_after,timeout,retries}=
		return
	fi
	cur=${cur#*=}
	case $key in
	mtu) _rdmatunectl_words 256 512 1024 2048 4096 auto keep ;;
	connect.backoff) _rdmatunectl_words exponential fixed ;;
	mode) _rdmatunectl_words enforce observe ;;
	probes) _rdmatunectl_words auto smp off ;;
	paths.notices) _rdmatunectl_words true false ;;
	esac
}

# Fails if the word before is no option that takes a value.
_rdmatunectl_value() {
	case $prev in
	--device) _rdmatunectl_offer < <(command ls /sys/class/infiniband 2>/dev/null) ;;
	--json) _rdmatunectl_words short pretty off ;;
	--policy) _filedir ;;
	--root) _filedir -d ;;
	--rule) _rdmatunectl_rules ;;
	--verdict)
		_rdmatunectl_words unknown healthy never-reached down flapping lossy overloaded \
			mtu-black-hole mtu-mismatch receiver-not-ready local-port
		;;
	--for | --service) ;;
	*) return 1 ;;
	esac
	return 0
}

_rdmatunectl_option() {
	local -A options=([peers]='--device --rule --verdict' [connections]=--all [set]=--for
		[explain]='--device --policy --service' [check]='--policy --root' [run]=--rule
		[doctor]=--root)

	# shellcheck disable=SC2086 # a list of words
	_rdmatunectl_words --json --no-legend --no-pager --version --help ${options[${1:-none}]-}
}

# Takes the verb and the arguments so far.
_rdmatunectl_argument() {
	case $#:${1-} in
	0:)
		_rdmatunectl_words status ports peers connections explain monitor doctor metrics check \
			reload set revert forget freeze thaw run
		;;
	1:peers | 1:explain | 1:forget) _rdmatunectl_peers ;;
	1:set | 1:revert) _rdmatunectl_peers; _rdmatunectl_rules ;;
	1:check) _filedir ;;
	1:run) _rdmatunectl_words -- ;;
	*:set) _rdmatunectl_setting "$2" ;;
	esac
}

# Hands the command of "run", which follows "--", to its own completion.
_rdmatunectl_command() {
	local i

	for ((i = 1; i < COMP_CWORD; i++)); do
		[[ ${COMP_WORDS[i]} == -- ]] && break
	done
	_command_offset $((i + 1))
}

_rdmatunectl() {
	# shellcheck disable=SC2034 # _init_completion sets them all
	local cur prev words cword split i given=()

	_init_completion -s -n : || return
	for ((i = 1; i < cword; i++)); do
		case ${words[i]} in
		--) [[ ${given[0]-} == run ]] && { _rdmatunectl_command; return; } ;;
		--device | --for | --json | --policy | --root | --rule | --service | --verdict) ((i++)) ;;
		-*) ;;
		*) given+=("${words[i]}") ;;
		esac
	done
	if _rdmatunectl_value; then
		:
	elif [[ $cur == -* ]]; then
		_rdmatunectl_option "${given[0]-}"
	else
		_rdmatunectl_argument "${given[@]}"
	fi
	__ltrim_colon_completions "$cur"
}

complete -F _rdmatunectl rdmatunectl
