braidctl(8)

; SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

# NAME

braidctl - create, configure and inspect multi-path RDMA devices

# DESCRIPTION

A Braid device is an RDMA device and a network interface of one name. Each of
its queue pairs uses all of its _rails_ at once, and outlives any of them.

Only *show*, *top*, *monitor*, *keygen*, *apply --check* and *help* work without
root. A request that fails changes nothing and names the cause.

# COMMANDS

*create* _NAME_ [_OPTION_]... [*--rail* _RAIL_ [_SETTING_]...]...
	Loads the module, and returns once the device is usable.

*apply* [_FILE_] [*--check* | *--await-rails*]
	Adds what *braid.conf*(5) has and the host lacks. *--check* only reads the
	file. *--await-rails* goes on until all of its rails have appeared.

*delete* _NAME_ [*--force*]
	Without *--force*, a device in use stays and its users are named.

*rail add* _NAME_ _RAIL_ [_SETTING_]..., *rail del* _NAME_ _RAIL_
	A _RAIL_ is an interface, an RDMA port such as mlx5_0/1, or *auto* for every
	virtual function.

*peer add* _NAME_ _PREFIX_ *via* _PREFIX_, *peer del* _NAME_ _PREFIX_ [*via* _PREFIX_]
	Says where to find peers that are not on a rail's own link. Host bits carry
	over from the first prefix to the second.

*pause* _NAME_ _SECONDS_
	Asks peers to keep their queue pairs waiting for up to that long.

*show* [_NAME_] [*--json*]
	Lists addresses, rails, peers and paths, and why any is down.

*top* [_NAME_] [*--count* _N_]
	Prints the rates of each rail and peer every second.

*monitor* [_NAME_] [*--json*]
	Prints a line for each change of a rail, a path or a peer's address.

*ping* _NAME_ _ADDRESS_
	Tries every path to the device with that address, and explains those that
	fail. It succeeds only if all carry packets of their full size.

*keygen* _FILE_
	Writes a new cluster key to a file that does not exist yet.

# OPTIONS OF CREATE

*--address* _ADDRESS_/_LENGTH_
	An IPv4 or IPv6 address, whose prefix covers the peers'. It may be repeated.

*--key-file* _FILE_
	The device meets only those that have this key.

*--domain* _DOMAIN_
	It may share memory with the devices of that domain.

*--cgroup* _FOLDER_
	With *--domain*: only programs in or below that cgroup can open it.

*--like* _FILE_
	As the first option: it starts from the one device of a *braid.conf*(5).

*--subnet* _N_
	Its addresses, and the rules for them, move up by N of their own subnets.

*--mesh* _X_,_Y_
	Its place in a grid of hosts, whose cables its rails are.

*--netns* _NAME_|_PID_
	The network namespace to make it in.

# SETTINGS OF A RAIL

*--standby*
	It carries data only while no other rail can.

*--dscp* _N_
	For all that it sends.

*--gateway* _ADDRESS_
	The next hop, for an interface.

*--sl* _N_, *--pkey* _N_, *--gid* _ADDRESS_
	The service level, partition and source, for an RDMA port.

# EXIT STATUS

0 for success, 1 for failure and 2 for bad usage.

# EXAMPLE

```
braidctl create braid0 --address 10.99.0.1/24 --rail eth0 --rail eth1
braidctl ping braid0 10.99.0.2
```

# SEE ALSO

*braid.conf*(5), *braid-shmd*(8), *braid-migrate*(8), *rdma*(8)
