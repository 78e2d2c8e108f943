# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# shellcheck disable=SC2154 # The runner and topology.sh set the lab_* variables.
# Starting and stopping guests, and judging their kernels' logs.

kernel_report='WARNING:|BUG:|Oops|Kernel panic|UBSAN:|INFO: |Call Trace:|cut here'
kernel_report+='|unregister_netdevice: waiting|kmemleak: .*(leak|disabled)'

lab_begin() {
	program agent /src/qemu-test/agent.c
	make_management_network
}

# Before `boot`, to overrule a soak's choice
needs_stock_kernel() {
	lab_kernel=stock
}

# boot [--kernel stock|debug|races] [--cpus N] [--memory MIB] [--append TEXT]: start every guest
boot() {
	local kernel=stock cpus=1 tree

	lab_memory=768 lab_append=''
	while (($#)); do
		case $1 in
		--kernel) kernel=$2 ;;
		--cpus) cpus=$2 ;;
		--memory) lab_memory=$2 ;;
		--append) lab_append=$2 ;;
		*) fail "boot: unknown option $1" ;;
		esac
		shift 2
	done
	: "${lab_kernel:=$kernel}" "${lab_cpus:=$cpus}"
	[[ ! $lab_newest ]] || lab_kernel=newest
	tree=$(/src/qemu-test/kernel "$lab_kernel")
	if [[ $lab_newest ]]; then
		# shellcheck disable=SC2034 # mount_root() reads it.
		lab_layer=$tree
		mount -t overlay overlay -o "lowerdir=$tree/usr:/usr" /usr
		tree=$(echo "$tree"/usr/src/linux-headers-*-amd64)
	fi
	lab_release=$(cut -d'"' -f2 "$tree/include/generated/utsrelease.h")
	lab_image=/boot/vmlinuz-$lab_release
	[[ $lab_kernel != newest ]] || lab_image=/lib/modules/$lab_release/vmlinuz
	[[ $lab_kernel != debug && $lab_kernel != races ]] || lab_image=$tree/arch/x86/boot/bzImage
	mount_root "$lab_kernel" "$lab_release"
	serve_regions
	each "${lab_guests[*]}" power_on
	lab_booted=y
}

# /dev/kvm can exist where it does not work.
has_kvm() {
	[[ -w /dev/kvm ]] && grep -qwE 'vmx|svm' /proc/cpuinfo
}

# command_line GUEST: its kernel's. Emulation does not see virtiofsd's writes, and would
# run the translations of a page's former contents unless the guest clears it first.
command_line() {
	echo console=ttyS0 loglevel=5 panic=-1 oops=panic init_on_alloc=1 mitigations=off \
		kunit.enable=1 no_timer_check tsc=reliable net.ifnames=0 devtmpfs.mount=0 \
		root=root rootfstype=virtiofs ro init=/src/qemu-test/init \
		"lab_nic=eth${lab_nics[$1]} lab_address=${lab_address[$1]} $lab_append"
}

# run_qemu GUEST [URI]: with a URI, it waits there for the guest to migrate in
run_qemu() {
	local guest=$1 incoming=${2:-} nic mac number=0 options=(-accel 'tcg,thread=multi' -cpu 'max,la57=off')

	has_kvm && options=(-accel kvm -cpu host)
	[[ $lab_append != *intel_iommu=on* ]] || options+=(-device 'intel-iommu,intremap=off')
	for nic in $(nics "$guest") mgmt; do
		printf -v mac 52:54:00:00:%02x:%02x "${lab_address[$guest]##*.}" $((number++))
		options+=(-netdev "tap,id=$nic,ifname=$(tap_of "$guest" "$nic"),script=no,downscript=no"
			-device "virtio-net-pci,netdev=$nic,romfile=,mac=$mac")
	done
	adapter_options "$guest"
	region_options "$guest"
	[[ ! $incoming ]] || options+=(-incoming "$incoming")
	exec_on_machine "$guest" qemu-system-x86_64 -nodefaults -no-user-config -no-reboot -display none \
		-machine q35,sata=off,smbus=off,memory-backend=memory \
		-smp "$lab_cpus" -m "$lab_memory" "${options[@]}" \
		-object "memory-backend-memfd,id=memory,size=${lab_memory}M,share=on" \
		-chardev "socket,id=root,path=$(socket_of "$guest" root)" \
		-device vhost-user-fs-pci,chardev=root,tag=root \
		-chardev "file,id=console,path=$lab_logs/$guest.console,append=on" \
		-serial chardev:console -monitor "unix:$(socket_of "$guest" monitor),server,nowait" \
		-qmp "unix:$(socket_of "$guest" qmp),server,nowait" \
		-kernel "$lab_image" -append "$(command_line "$guest")"
}

alive() {
	[[ -e /run/$1.pid ]] && kill -0 "$(<"/run/$1.pid")" 2>/dev/null
}

times_booted() {
	grep -c '^lab: ready' "$lab_logs/$1.console" || true
}

# A guest that is preempted while it times its TSC against the PIT keeps the
# wrong result, and its clock then runs up to many times too fast.
times_miscalibrated() {
	grep -c 'tsc: PIT calibration deviates' "$lab_logs/$1.console" || true
}

# serve_root GUEST SOCKET
serve_root() {
	rm -f "$2"
	/usr/libexec/virtiofsd --shared-dir "$lab_root" --socket-path "$2" --sandbox none \
		--cache always --inode-file-handles=never --migration-on-error guest-error \
		--log-level error &>>"$lab_logs/$1.qemu" &
	await 10 test -S "$2"
}

# start_qemu GUEST [URI]: print its process
start_qemu() (
	rm -f "$(socket_of "$1" qmp)"
	serve_root "$1" "$(socket_of "$1" root)"
	run_qemu "$@" &>>"$lab_logs/$1.qemu" &
	echo $!
)

power_on() {
	local guest=$1 log=$lab_logs/$1.qemu boots bad_clocks deadline=$((SECONDS + 180))

	touch "$lab_logs/$guest.console"
	boots=$(times_booted "$guest")
	bad_clocks=$(times_miscalibrated "$guest")
	start_qemu "$guest" >"/run/$guest.pid"
	until (($(times_booted "$guest") > boots)); do
		if ! alive "$guest" || ((SECONDS > deadline)); then
			fail "$guest did not boot: $(tail -n 20 "$log" "$lab_logs/$guest.console")"
		fi
		sleep 0.1
	done
	if (($(times_miscalibrated "$guest") > bad_clocks)); then
		((bad_clocks < 5)) || fail "$guest cannot calibrate its clock"
		power_off "$guest"
		power_on "$guest"
	fi
	io_priority "$guest" high
}

# io_priority GUEST high|normal: of QEMU's first thread, which moves the packets.
# Guests that poll keep a normal one waiting. A high one preempts them for every
# packet, which cuts what an unlimited link carries to half or less.
io_priority() {
	local nice=0

	[[ $2 == normal ]] || nice=-20
	# Containers may forbid this, and tests pass without it.
	renice --priority "$nice" -p "$(<"/run/$1.pid")" &>/dev/null || true
}

# power_off GUEST: at once, with no word to its peers
power_off() {
	local pid

	pid=$(<"/run/$1.pid")
	rm "/run/$1.pid"
	kill -KILL "$pid"
	await 10 test ! -e "/proc/$pid"
}

# monitor GUEST COMMAND: for QEMU's human monitor
monitor() {
	socat - "unix-connect:$(socket_of "$1" monitor)" <<<"$2"
}

# kernels_quiet: fail, and show why, if a kernel has complained since the last
# call or a guest has died
kernels_quiet() {
	local guest seen news status=0

	for guest in "${lab_guests[@]}"; do
		[[ -e $lab_logs/$guest.console ]] || continue
		seen=$(cat "/run/$guest.seen" 2>/dev/null || echo 0)
		wc -l <"$lab_logs/$guest.console" >"/run/$guest.seen"
		news=$(tail -n "+$((seen + 1))" "$lab_logs/$guest.console")
		if grep -E -m 1 -B 3 -A 70 "$kernel_report" <<<"$news"; then
			echo "the kernel of $guest complained: see $lab_logs/$guest.console"
			status=1
		elif [[ -e /run/$guest.pid ]] && ! alive "$guest"; then
			echo "$guest has died: see $lab_logs/$guest.console"
			status=1
		fi
	done
	return "$status"
}

# kmemleak reports only what is five seconds old and unchanged between scans.
scan_for_leaks() {
	local leaks

	leaks=$(on "$1" sh -ec '
		cd /sys/kernel
		[ -e debug/kmemleak ] || mount -t debugfs debugfs debug
		sleep 5 &
		echo scan >debug/kmemleak
		wait
		echo scan >debug/kmemleak
		cat debug/kmemleak') || return
	[[ -z $leaks ]] || fail "$1 leaked memory:"$'\n'"$leaks"
}

# The module counts its own objects, and warns here if any is left.
unload() {
	alive "$1" || return 0
	# shellcheck disable=SC2016 # The guest's shell expands these.
	on "$1" sh -ec 'for module in braid_kunit braid_mock rdma_braid braid_strict; do
		[ ! -d /sys/module/$module ] || rmmod $module; done' || return
	[[ $lab_kernel == debug ]] || return 0
	scan_for_leaks "$1" || return
	# For selftests/coverage. The files state no size, which tar would believe.
	on "$1" sh -ec 'mkdir /tmp/counts; cd /sys/kernel/debug/gcov
		[ ! -d cache ] || cp -r cache/build/*/drivers /tmp/counts
		tar -C /tmp/counts -c .' >"$lab_logs/$1.counts"
}

lab_end() {
	local status=$1

	if ((status == 0)) && [[ -v lab_booted ]]; then
		each "${lab_guests[*]}" unload || status=1
	fi
	kernels_quiet >&2 || status=1
	exit "$status"
}
