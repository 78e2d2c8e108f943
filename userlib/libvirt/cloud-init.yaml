## template: jinja
#cloud-config
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# Brings a device up in a guest whose image has Braid's packages:
#
#   openstack server create --user-data cloud-init.yaml \
#       --property braid_address=10.99.0.7/24 --property braid_nic=ens3 ...
#
# The region needs no setting. The NIC, which can migrate, reaches other hosts.
write_files:
  - path: /etc/braid/braid.conf
    content: |
      device braid0
          address {{ ds.meta_data.meta.braid_address }}
          rail auto
          rail {{ ds.meta_data.meta.braid_nic }} standby
runcmd:
  - [systemctl, enable, --now, braid]
