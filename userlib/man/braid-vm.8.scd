braid-vm(8)

; SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

# NAME

braid-vm - run one of Slurm's tasks in a QEMU guest

# DESCRIPTION

*srun --braid-vm* runs this program in place of each task, with the user's
rights. It starts the guest, passes on the command, its variables, input and
signals, and returns its output and exit status.

In the guest, udev starts braid-vm.service, in which the same program makes the
device and runs the command.

# SEE ALSO

*braid-slurm*(7)
