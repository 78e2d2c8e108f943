braid-shmd(8)

; SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

# NAME

braid-shmd - serve a domain's shared memory to QEMU guests

# SYNOPSIS

*braid-shmd* _DOMAIN_ [_OPTION_]...

*braid-shmd --release* _NAME_

# DESCRIPTION

Guests whose ivshmem-doorbell device connects to _/run/braid/DOMAIN.sock_ reach
each other's Braid devices through memory. The device and its chardev must both
be named braid-_DOMAIN_. The guests can read and alter each other's traffic.

Run it as _braid-shmd@DOMAIN.service_, which keeps the region through restarts,
and reads OPTIONS= from _/etc/braid/shmd.env_ and _/etc/braid/shmd-DOMAIN.env_.

# OPTIONS

*--user* _USER_
	This user may connect, in place of the daemon's own.

*--group* _GROUP_
	This group may connect too.

*--hold* _NAME_
	Returns once the domain is served, and starts a daemon in the background if
	need be. Such a daemon ends when each _NAME_ has had its *--release*.

*--guests* _N_
	How many fit, from 2 to 64. The default is 15.

*--ring* _KIB_
	The ring for each pair and direction: a power of two from 256 to 16384. The
	default is 1024.

# SEE ALSO

*braidctl*(8), *braid-migrate*(8), *braid-libvirt*(8), *braid-slurm*(7)
