# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# Completion for braidctl. Names are only ever compared and quoted, never expanded.

_braidctl_offer() {
	local word

	for word; do
		[[ $word != "${COMP_WORDS[COMP_CWORD]}"* ]] || COMPREPLY+=("$(printf %q "$word")")
	done
}

# _braidctl_offer_from FOLDER: the names in it
_braidctl_offer_from() {
	local path

	for path in "$1"/*; do
		[[ ! -e $path ]] || _braidctl_offer "${path##*/}"
	done
}

_braidctl_devices() {
	local path

	for path in /sys/class/infiniband/*/node_desc; do
		[[ -e $path && $(<"$path") == braid ]] || continue
		path=${path%/*}
		_braidctl_offer "${path##*/}"
	done
}

_braidctl_rails() {
	local path

	_braidctl_offer auto
	_braidctl_offer_from /sys/class/net
	for path in /sys/class/infiniband/*/ports/*; do
		[[ -e $path && $(<"$path/../../node_desc") != braid ]] || continue
		path=${path#/sys/class/infiniband/}
		_braidctl_offer "${path%%/*}/${path##*/}"
	done
}

_braidctl() {
	local command=${COMP_WORDS[1]} previous=${COMP_WORDS[COMP_CWORD - 1]}
	local settings=(--standby --dscp --gateway --sl --pkey --gid)

	COMPREPLY=()
	case $COMP_CWORD:$command:$previous:${COMP_WORDS[COMP_CWORD]} in
	1:*) _braidctl_offer create apply delete rail peer pause show top monitor ping keygen help ;;
	*:create:--rail:* | 4:rail:*) _braidctl_rails ;;
	*:create:--netns:*) _braidctl_offer_from /run/netns ;;
	*:create:*:-*)
		_braidctl_offer --address --rail --netns --domain --cgroup --mesh --key-file --like --subnet
		_braidctl_offer "${settings[@]}"
		;;
	*:rail:*:-*) _braidctl_offer "${settings[@]}" ;;
	*:apply:*:-*) _braidctl_offer --check --await-rails ;;
	*:delete:*:-*) _braidctl_offer --force ;;
	*:show:*:-* | *:monitor:*:-*) _braidctl_offer --json ;;
	*:top:*:-*) _braidctl_offer --count ;;
	*:create:--key-file:* | *:create:--like:* | *:create:--cgroup:* | *:apply:* | 2:keygen:*) compopt -o default ;;
	2:rail:* | 2:peer:*) _braidctl_offer add del ;;
	5:peer:*) _braidctl_offer via ;;
	3:rail:* | 3:peer:* | 2:delete:* | 2:pause:* | 2:show:* | 2:top:* | 2:monitor:* | 2:ping:*)
		_braidctl_devices
		;;
	esac
}

complete -F _braidctl braidctl
