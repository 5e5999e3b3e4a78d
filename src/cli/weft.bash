# shellcheck shell=bash
# bash completion for weft. It reads the commands and options from --help, so it cannot go stale.

# _weft_offer WORD CHOICES
_weft_offer() {
	mapfile -t COMPREPLY < <(compgen -W "$2" -- "$1")
}

# _weft_offer_value WORD NAME: the name is the value's in --help, such as FILE or host|cuda.
_weft_offer_value() {
	case $2 in
	FILE | DIR*)
		compopt -o filenames 2>/dev/null
		mapfile -t COMPREPLY < <(compgen -f -- "$1")
		;;
	*\|*) _weft_offer "$1" "${2//|/ }" ;;
	esac
}

_weft() {
	local weft=${COMP_WORDS[0]/#\~\//$HOME/} word=${COMP_WORDS[COMP_CWORD]}
	local option=${COMP_WORDS[COMP_CWORD - 1]} help
	COMPREPLY=()

	if ((COMP_CWORD == 1)); then
		if [[ $word == -* ]]; then
			_weft_offer "$word" "--help --version"
		else
			_weft_offer "$word" "$("$weft" --help 2>/dev/null | sed -n 's/^  \([a-z]\+\) .*/\1/p')"
		fi
		return
	fi

	# bash makes three words of --option=value.
	if [[ $word == = ]]; then
		word=
	elif [[ $option == = ]]; then
		option=${COMP_WORDS[COMP_CWORD - 2]}
	fi
	help=$("$weft" "${COMP_WORDS[1]}" --help 2>/dev/null) || return 0
	if [[ $option == --* && $help =~ $'\n  '"$option "([^ ]+) ]]; then
		_weft_offer_value "$word" "${BASH_REMATCH[1]}"
	else
		_weft_offer "$word" "--help $(sed -n 's/^  \(--[a-z-]\+\).*/\1/p' <<<"$help")"
	fi
}

complete -F _weft weft
