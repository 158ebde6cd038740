# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# Usage: zsh -f complete.zsh FOLDER LINE...
# Types each LINE and a tab into a zsh that has the completions in FOLDER. Prints "=MATCH" for each
# match, and "=" after each LINE.
zmodload zsh/zpty
export COMPLETIONS=$1
export SETUP='
	fpath=($COMPLETIONS $fpath)
	autoload compinit && compinit -D -u
	compadd() {
		local -a found
		[[ ${@[1,(i)(-|--)]} == *-[OAD]\ * ]] || builtin compadd -O found "$@"
		(($#found)) && print -rl -- "" "="$^found
		builtin compadd "$@"
	}
	finish() { BUFFER=; print -l "" = FINISHED }
	zle -N finish
	bindkey -e "^T" finish
	LISTMAX=10000'
zpty shell zsh -f -i
zpty -w shell 'eval $SETUP; print READY$?'
zpty -r shell output '*READY<->*'
for line in $@[2,-1]; do
	zpty -w -n shell $line$'\t\C-t'
	zpty -r shell output '*FINISHED*'
	print -rl -- ${(M)${(f)${output//$'\r'}}:#=*}
done
zpty -d shell
