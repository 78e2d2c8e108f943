braid-slurm(7)

; SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

# NAME

braid-slurm - Braid devices and guests for Slurm's jobs

# SYNOPSIS

*srun --braid* _COMMAND_...

*srun --braid-vm*=_IMAGE_ _COMMAND_...

# DESCRIPTION

*--braid* gives the job a device and a domain of its own on each node, which
other jobs cannot open. *BRAID_DEVICE* names it, and UCX, libfabric and Open MPI
are pointed at it.

*--braid-vm* runs each task in a guest that has the step's shared region and a
free virtual function, if there is one. Task N has braid0 at 10.99.0.0/16 plus
N + 1, and the working folder at /run/job. The image must have Braid, systemd
and udev.

# ARGUMENTS IN PLUGSTACK.CONF

*subnets*=_N_
	How many subnets jobs may use, from the template's upwards.

*template*=_FILE_
	A *braid.conf*(5) with the one device that jobs get. The default is
	/etc/braid/slurm.conf.

*vfs*=_NAME_,...
	Interfaces whose virtual functions may go to guests, if they are bound to
	vfio-pci.

*bindir*=_FOLDER_
	Where Braid's programs are. The default is /usr/bin.

# SEE ALSO

*braidctl*(8), *braid-shmd*(8), *braid-vm*(8), *spank*(8)
