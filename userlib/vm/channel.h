/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * braid-vm runs one command in a guest of its own. The same program serves in the guest,
 * and the two exchange messages over a virtio serial port.
 */
#ifndef BRAID_VM_CHANNEL_H
#define BRAID_VM_CHANNEL_H

#include <linux/types.h>
#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>

#define PORT_NAME	"braid.task"
#define FOLDER_TAG	"job"

/* The kernel allows no longer argument or variable. */
#define MAX_MESSAGE	(128 << 10)

/* An image may be older than the host, so these keep their numbers. */
enum message_kind {
	MESSAGE_READY,		/* from the guest, first */
	MESSAGE_ADDRESS,	/* for its device */
	MESSAGE_KEY,
	MESSAGE_VARIABLE,
	MESSAGE_ARGUMENT,
	MESSAGE_RUN,
	MESSAGE_INPUT,		/* of these three, an empty one ends the stream */
	MESSAGE_OUTPUT,
	MESSAGE_ERRORS,
	MESSAGE_STATUS,		/* from the guest, last: one byte */
	MESSAGE_SIGNAL,		/* for the command: one byte */
};

/* @bytes has a NUL after its @length. */
struct message {
	unsigned int kind;
	size_t length;
	char bytes[MAX_MESSAGE + 1];
};

/* Sends all that @from has as messages of one kind, on a thread of its own. */
struct pump {
	int channel;
	int from;
	enum message_kind kind;
	pthread_t thread;
};

bool write_all(int fd, const void *bytes, size_t length);
bool message_send(int channel, enum message_kind kind, const void *bytes, size_t length);
bool message_receive(int channel, struct message *message);
void pump_start(struct pump *pump);

/* guest.c */
int guest_main(void);

#endif
