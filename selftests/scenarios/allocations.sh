# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# Each call from the module to an allocator fails in turn, in the guest A. Whatever it was
# part of must then work when it is tried again. A test takes a few of them.

# shellcheck source=selftests/lib.sh
. /src/selftests/lib.sh
# shellcheck source=selftests/multicast/lib.sh
. /src/selftests/multicast/lib.sh

# The kernel cannot be made to fail a per-CPU allocation.
allocators='^(_*k[vm][a-z_]*(alloc|dup)[a-z_]*|__vmalloc|_*(netdev_)?alloc_(skb|workqueue)'
allocators+='|skb_(clone|copy|copy_expand|page_frag_refill)|__xa_(alloc_cyclic|insert)|rhashtable_init'
allocators+='|_*ib_(alloc_(device|pd|cq_any|mr)|create_qp_kernel|umem_get)|rdma_create_ah'
allocators+='|rdma_(user_mmap_entry_insert|alloc_hw_stats_struct)|devm_kmalloc|udp_sock_create.)(_noprof)?$'

# The kernel says where it could not allocate, which is no fault.
kernel_report=${kernel_report/'|Call Trace:'/}

# calls FILE: the offset and name of each
calls() {
	readelf -rW "$1" | awk -v allocators="$allocators" '
		/^Relocation section/ { text = $3 ~ /^.\.rela\.text.$/ }
		text && $3 ~ /PLT32/ && $5 ~ allocators { print $1, $5 }'
}

# The same for the module, each after its source file. Linking keeps their order.
sites() {
	local object

	cd "/cache/build/module-${lab_release:?}" || return
	while read -r object; do
		calls "$object" | sed "s|.*|${object#*/drivers/}|; s/\.o$/.c/"
	done <rdma_braid.mod | paste - <(calls rdma_braid.ko)
}

# aim START END TIMES: at what is called from between those addresses
aim() {
	# shellcheck disable=SC2016 # The guest's shell expands these.
	on A sh -ec 'for kind in failslab fail_page_alloc; do
		cd /sys/kernel/debug/$kind
		echo 0 >times; echo $1 >require-start; echo $2 >require-end; echo $3 >times
	done' sh "$@"
}

struck() {
	[[ $(on A cat /sys/kernel/debug/fail{slab,_page_alloc}/times | xargs) != "2 2" ]]
}

# The steps. Each needs those before it.

created() {
	# shellcheck disable=SC2016 # The guest's shell expands these.
	on A sh -ec '[ -e /sys/class/infiniband/braid1 ] ||
			braidctl create braid1 --address 10.99.0.1/24 "$@"
		braidctl peer del braid1 10.99.0.9 2>/dev/null || true
		braidctl peer add braid1 10.99.0.9 via 10.1.0.9' sh "${rails[@]}"
}

plugged() {
	region_driver A bind
	rail_is A shm:job42 true
}

replaced() {
	on A sh -ec 'rdma link del rxe0 || true; rdma link add rxe0 type rxe netdev eth1'
	await 15 holds A '.rails[0].state == "up"'
}

met() {
	on A ping -c 1 -w 20 -s 3000 "${address[$far]}"
}

moved() {
	checker_command mix
	pair A "$far" "${checker[@]}" -D 1 -w 20 -s 262144
}

made() {
	checker_command cases
	pair A "$far" "${checker[@]}" -w 20 -o "window keeps"
}

grouped() {
	spawn listener "$far" caster -n 10 -f "${device[$far]}" "${device[$far]}"
	on A caster -n 10 -e 10 -f braid1 braid1
	finish listener
}

# It must come back at the same address, or the aim would be wrong.
reloaded() {
	equal "$(on A sh -ec '[ ! -d /sys/module/rdma_braid ] || rmmod rdma_braid
		modprobe rdma_braid; cat /sys/module/rdma_braid/sections/.text')" "$text"
	region_driver A unbind
	container A c 3 --domain here
}

flapped() {
	on A sh -ec 'ip link set eth0 down; sleep 1; ip link set eth0 up'
	met
}

watched() {
	spawn monitor A braidctl monitor
	flapped
}

# These need InfiniBand, a second failure, or a fabric without multicast and a third member.
out_of_reach='hca_cast.c __kmalloc|mail.c skb_clone|cast_receive.c skb_(clone|copy_expand)'

# fails FILE ALLOCATOR OFFSET
fails() {
	local step start far=B rails=(--rail eth0) steps=(created met moved grouped)

	case "$1 $2" in
	*alloc_workqueue | */peer.c\ rhash*) steps=(reloaded) ;;
	*page_frag*) steps=(reloaded created met moved) ;;
	*/hca*create6) rails=(--rail rxe0/1 --gid fd00::1) ;;
	*/hca_cast.c* | */hca_group.c*) rails=(--rail rxe0/1) steps=(created met grouped) ;;
	*/hca*) rails=(--rail rxe0/1) steps=(created met moved grouped replaced) ;;
	*/hello.c*) steps=(created met grouped flapped) ;;
	*/local.c*) far=c rails=(--domain here) ;;
	*/mesh*) far=m rails=(--mesh '0,0' --rail eth2) steps=(created met grouped) ;;
	*/shm*) rails=() steps=(created plugged met) ;;
	event.c*) steps=(created met watched) ;;
	window.c*) steps=(created met made) ;;
	group.c* | ud.c* | vf_ext/*) steps=(created met grouped) ;;
	esac
	printf -v start %#x $((text + 0x$3 + 4))
	# A second failure is for the calls that have another way to try.
	aim "$start" "$(printf %#x $((start + 1)))" 2
	for step in "${steps[@]}" ''; do
		[[ $step ]] || fail "it was never called"
		attempt "$log" "$step"
		! struck || break
		((outcome == 0)) || fail "$step failed by itself"
	done
	aim 0 0 0
	"$step"
	[[ $1 != */shm* ]] || region_driver A unbind
}

after_case() {
	on A sh -c 'echo 0 | tee /sys/kernel/debug/fail*/times
		[ ! -e /sys/class/net/braid1 ] || braidctl delete braid1 --force'
}

# Only the debug kernel can fail allocations.
# shellcheck disable=SC2034 # The lab reads it.
lab_newest='' lab_kernel=debug
guests A B
wire A B 3
region job42 A B
boot
number A 1
number B 2
on A ip address add fd00::1/64 dev eth1 nodad
each "A B" rxe rxe0 eth1
braid B 2 --rail eth0 --rail rxe0/1
namespaces A c
container A c 3 --domain here
namespaces B m
batch B ip 'link set eth2 netns m'
batch m ip 'address add 10.1.2.2/24 dev eth2' 'link set eth2 up'
container B m 4 --mesh 1,0 --rail eth2
device[A]=braid1 address[A]=10.99.0.1
# shellcheck disable=SC2016 # The guest's shell expands these.
text=$(on A sh -ec 'mount -t debugfs debugfs /sys/kernel/debug; cd /sys/kernel/debug
	for kind in failslab fail_page_alloc; do
		echo 0 | tee $kind/times $kind/verbose $kind/ignore-gfp-* >/dev/null
		echo 100 >$kind/probability
	done
	echo 0 >fail_page_alloc/min-order
	cat /sys/module/rdma_braid/sections/.text')
region_driver A unbind

sample='^(qp.c __kvmalloc|mpath/claim.c __kmalloc|vf_ext/hca_binding.c __ib_alloc_pd|vf_ext/roster.c skb_clone)'
while read -r file offset allocator; do
	if [[ "$file $allocator" =~ $out_of_reach ]]; then
		echo "left out: $file: $allocator"
	elif [[ $soak || $only || "$file $allocator" =~ $sample ]]; then
		check "$file: $allocator at ${offset: -6}" fails "$file" "$allocator" "$offset"
	fi
done < <(sites)
