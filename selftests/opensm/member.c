// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Joins and leaves multicast groups through the subnet administrator.
 *
 *	member join|leave [MGID JOIN-STATE]...
 *
 * It prints the MLID of each group and the join state that the port is left in,
 * and stops at the first refusal.
 */
#include <arpa/inet.h>
#include <infiniband/umad.h>
#include <infiniband/umad_sa.h>
#include <infiniband/umad_sa_mcm.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define TIMEOUT_MS	10000
#define QKEY		0xb1b
#define NAMING		(UMAD_SA_MCM_COMP_MASK_MGID | UMAD_SA_MCM_COMP_MASK_PORT_GID | \
			 UMAD_SA_MCM_COMP_MASK_JOIN_STATE)
#define CREATING	(UMAD_SA_MCM_COMP_MASK_QKEY | UMAD_SA_MCM_COMP_MASK_PKEY | \
			 UMAD_SA_MCM_COMP_MASK_SL | UMAD_SA_MCM_COMP_MASK_FLOW_LABEL | \
			 UMAD_SA_MCM_COMP_MASK_TCLASS)

static umad_port_t port;
static int file, agent;

static void die(const char *why, const char *what)
{
	fprintf(stderr, "member: %s %s\n", why, what);
	exit(1);
}

static void fill(struct umad_sa_packet *packet, bool join, const char *mgid, int state)
{
	struct umad_sa_mcmember_record *record = (void *)packet->data;
	static uint64_t transaction;

	packet->mad_hdr = (struct umad_hdr) {
		.base_version = UMAD_BASE_VERSION,
		.mgmt_class = UMAD_CLASS_SUBN_ADM,
		.class_version = UMAD_SA_CLASS_VERSION,
		.method = join ? UMAD_METHOD_SET : UMAD_SA_METHOD_DELETE,
		.tid = htobe64(++transaction),
		.attr_id = htobe16(UMAD_SA_ATTR_MCMEMBER_REC),
	};
	packet->comp_mask = htobe64(join ? NAMING | CREATING : NAMING);
	if (inet_pton(AF_INET6, mgid, record->mgid) != 1)
		die("not an MGID:", mgid);
	memcpy(record->portgid, &port.gid_prefix, 8);
	memcpy(record->portgid + 8, &port.port_guid, 8);
	record->qkey = htobe32(QKEY);
	record->pkey = htobe16(0xffff);
	record->scope_state = state;
}

static void request(bool join, const char *mgid, int state)
{
	int length = sizeof(struct umad_sa_packet);
	struct umad_sa_mcmember_record *record;
	void *umad = calloc(1, umad_size() + length);
	struct umad_sa_packet *packet;

	if (!umad)
		die("no memory for", mgid);
	packet = umad_get_mad(umad);
	fill(packet, join, mgid, state);
	umad_set_addr(umad, port.sm_lid, 1, port.sm_sl, UMAD_QKEY);
	if (umad_send(file, agent, umad, length, TIMEOUT_MS, 0) < 0 ||
	    umad_recv(file, umad, &length, TIMEOUT_MS) < 0 || umad_status(umad))
		die("no answer for", mgid);
	if (be16toh(packet->mad_hdr.status) >> 8 == UMAD_SA_STATUS_NO_RESOURCES)
		die("no resources for", mgid);
	if (packet->mad_hdr.status)
		die("the SA refuses", mgid);
	record = (void *)packet->data;
	printf("%s %#x %d\n", mgid, be16toh(record->mlid), record->scope_state & 0xf);
	free(umad);
}

int main(int argc, char **argv)
{
	int i;

	if (argc < 2 || argc % 2 || (strcmp(argv[1], "join") && strcmp(argv[1], "leave")))
		die("usage:", "member join|leave [MGID JOIN-STATE]...");
	file = umad_open_port(NULL, 0);
	if (file < 0 || umad_get_port(NULL, 0, &port) < 0)
		die("cannot open", "the port");
	agent = umad_register(file, UMAD_CLASS_SUBN_ADM, UMAD_SA_CLASS_VERSION, 0, NULL);
	if (agent < 0)
		die("cannot register", "an agent");
	for (i = 2; i < argc; i += 2)
		request(!strcmp(argv[1], "join"), argv[i], strtol(argv[i + 1], NULL, 0));
	umad_release_port(&port);
	umad_close_port(file);
	return 0;
}
