# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# Usage: zsh -f complete.zsh FOLDER LINE...
# Completes each LINE with the functions in FOLDER. Prints "=MATCH" for each match, and "=" after
# each LINE.

# The line editor needs a terminal. Nothing is typed into it, so nothing depends on timing.
if [[ ! -o interactive ]]; then
	zmodload zsh/zpty
	zpty shell zsh -f -i ${(q)0} ${(q)@}
	zpty -r shell >/dev/null
	exec cat matches
fi

fpath=($1 $fpath)
autoload compinit && compinit -D -u
unsetopt autolist
exec 3>matches

compadd() {
	local -a found

	[[ ${@[1,(i)(-|--)]} == *-[OAD]\ * ]] || builtin compadd -O found "$@"
	(($#found)) && print -u3 -rl -- "="$^found
	builtin compadd "$@"
}

# Without this, vared would complete a variable's value and not a command.
as_command() {
	compstate[vared]=
	_main_complete
}

complete_and_accept() {
	zle complete-line
	zle accept-line
}

zle -C complete-line complete-word as_command
zle -N complete_and_accept
for typed in $@[2,-1]; do
	vared -i complete_and_accept typed
	print -u3 =
done
