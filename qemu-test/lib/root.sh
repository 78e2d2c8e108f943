# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# The guests' read-only root: the lab's own, under what `make install` installs.

lab_root=/run/root
lab_stage=/run/stage

# The files of a kernel that is not installed
lab_layer=''

# quietly COMMAND...: show its output only if it fails
quietly() {
	local log=${lab_logs:?}/build.log

	"$@" >"$log" 2>&1 || fail "$(cat "$log")"$'\n'"failed: $*"
}

# program NAME FILE-OR-OPTION...: build a C program into the guests' PATH
program() {
	local target=/cache/lab/bin/$1 word stale='' words=()

	for word in "${@:2}"; do
		[[ $word -nt $target ]] && stale=y
		[[ $word == *.h ]] || words+=("$word")
	done
	mkdir -p "${target%/*}"
	[[ ! $stale ]] || quietly gcc -O2 -g -Wall -Wextra -Wno-unused-parameter -Werror \
		-o "$target" "${words[@]}"
}

# Indexing the stock kernel's modules is slow, so it is done only when what the
# index would say of ours has changed.
index_modules() {
	local release=$1 stage=$2 index=$3 summary

	summary=$(find "$stage" -name '*.ko*' -print \
		-exec modinfo -F alias {} \; -exec modinfo -F depends {} \; \
		-exec modinfo -F softdep {} \;)
	[[ -e $index/summary && $(<"$index/summary") == "$summary" ]] && return
	mkdir -p "$index/usr/lib/modules/$release"
	ln -sfT usr/lib "$index/lib"
	mount -t overlay overlay -o "lowerdir=$stage:${lab_layer:+$lab_layer:}/" "$lab_root"
	depmod -b "$lab_root" -o "$index" "$release"
	umount "$lab_root"
	echo "$summary" >"$index/summary"
}

# install_also libvirt|slurm: before `boot`
install_also() {
	quietly make -C /src -j"$(nproc)" O=/cache/build DESTDIR=$lab_stage PREFIX=/usr "install-$1"
}

# mount_root KERNEL RELEASE
mount_root() {
	local stage=$lab_stage index=/cache/lab/index-$2${lab_bare:+-bare} tests=()

	mkdir -p "$lab_root" "$stage/usr/lib"
	# A real /lib in this layer would hide the link in the one below.
	ln -s usr/lib "$stage/lib"
	[[ $1 == stock ]] || tests=(BRAID_TESTS=y "BRAID_COVERAGE=${soak:-}")
	[[ ${lab_bare:-} ]] || quietly make -C /src -j"$(nproc)" O=/cache/build KVER="$2" \
		"${tests[@]}" DESTDIR="$stage" PREFIX=/usr install
	index_modules "$2" "$stage" "$index"
	mount -t overlay overlay -o "lowerdir=$index:$stage:${lab_layer:+$lab_layer:}/" "$lab_root"
	mount --bind -o ro /src "$lab_root/src"
	mount --bind -o ro /cache "$lab_root/cache"
}
