braid-migrate(8)

; SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

# NAME

braid-migrate - move a QEMU guest under live queue pairs

# SYNOPSIS

*braid-migrate* _SOURCE_ _DESTINATION_ _URI_ [*--device* _JSON_ [*--becomes* _JSON_]]...

*braid-migrate --libvirt* _GUEST_ _DESTINATION_ [*--connect* _URI_] [*--via* _URI_] [*--device* _ALIAS_ [*--becomes* _FILE_]]...

# DESCRIPTION

Unplugs the guest's shared regions and each *--device*, migrates the guest, and
plugs them in at the destination. If that fails or is interrupted, it plugs them
in again at the source and exits with 1.

_SOURCE_ and _DESTINATION_ are QMP sockets. The destination's QEMU waits at _URI_
(*-incoming*), and has the source's slots but not the devices that are unplugged.
The guest needs a rail that can migrate, to carry its traffic meanwhile.

With *--libvirt*, _DESTINATION_ is libvirt's URI there, and libvirt starts that
QEMU. A device is then named by its alias, and becomes the XML in a file.

# OPTIONS

*--connect* _URI_, *--via* _URI_
	With *--libvirt*: its URI at the source, and the one for the guest's memory.

*--device* _JSON_
	A device to unplug, such as a virtual function, as device_add takes it.

*--becomes* _JSON_
	What to plug in at the destination, if that differs.

# SEE ALSO

*braidctl*(8), *braid-shmd*(8), *braid-libvirt*(8)
