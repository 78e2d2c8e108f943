braid.conf(5)

; SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

# NAME

braid.conf - the Braid devices that a host has from boot on

# DESCRIPTION

_braid.service_ gives _/etc/braid/braid.conf_ to *braidctl apply* before remote
file systems are mounted. Those wait up to 20 seconds for the rails, and a rail
that appears later is added then.

Each line has a keyword and its words. Spacing, blank lines and the kind of
line end do not matter, and a word that starts with # begins a comment. A
mistake is reported with its line, and nothing is then changed.

*systemctl reload braid* adds what is new in the file. Nothing is ever taken
away, by a reload or by stopping the unit, since the disks on an RDMA device go
with it. Use *braidctl*(8) for that.

# KEYWORDS

*device* _NAME_
	The lines that follow are about this device.

*address* _ADDRESS_/_LENGTH_, *key-file* _FILE_, *domain* _DOMAIN_, *mesh* _X_,_Y_
	As the options of *braidctl create*. _FILE_ starts with a slash.

*rail* _RAIL_ [_SETTING_]...
	The settings are those of *braidctl*(8), without their dashes.

*peer* _PREFIX_ *via* _PREFIX_
	As *braidctl peer add*.

# EXAMPLE

```
device braid0
    address 10.99.0.1/24
    key-file /etc/braid/cluster.key
    rail eth0
    rail eth1 gateway 10.2.0.254 standby
    peer 10.99.0.0/24 via 10.1.0.0/24
```

# SEE ALSO

*braidctl*(8)
