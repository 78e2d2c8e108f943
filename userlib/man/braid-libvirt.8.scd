braid-libvirt(8)

; SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

# NAME

braid-libvirt - give libvirt's guests Braid's shared memory

# DESCRIPTION

The hook /etc/libvirt/hooks/qemu.d/braid and *braid-migrate --libvirt* run this
program. A guest opts in through its metadata:

```
virsh metadata GUEST urn:x-braid:libvirt:1 --config --key braid \\
    --set "<region domain='job42'/>"
```

It then gets that domain's region when it starts, and the region goes when its
last guest does.

# OPTIONS OF THE HOOK

*--nova*
	Every guest of OpenStack Nova gets the region of its project.

*--guests* _N_, *--ring* _KIB_
	As for *braid-shmd*(8).

# SEE ALSO

*braid-migrate*(8), *braid-shmd*(8)
