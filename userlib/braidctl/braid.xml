<?xml version="1.0" encoding="utf-8"?>
<!-- SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause -->
<service>
  <short>Braid</short>
  <description>Multi-path RDMA. Add it to the zone of each rail.</description>
  <port protocol="udp" port="297-298"/>
  <protocol value="igmp"/>
</service>
