// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <endian.h>
#include <err.h>
#include <errno.h>
#include <unistd.h>

#include "channel.h"

struct header {
	__le32 kind;
	__le32 length;
};

bool write_all(int fd, const void *bytes, size_t length)
{
	for (ssize_t count; length; bytes += count, length -= count) {
		count = TEMP_FAILURE_RETRY(write(fd, bytes, length));
		if (count <= 0)
			return false;
	}
	return true;
}

static bool read_all(int fd, void *bytes, size_t length)
{
	for (ssize_t count; length; bytes += count, length -= count) {
		count = TEMP_FAILURE_RETRY(read(fd, bytes, length));
		if (count <= 0)
			return false;
	}
	return true;
}

/* From any thread. */
bool message_send(int channel, enum message_kind kind, const void *bytes, size_t length)
{
	static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
	const struct header header = { htole32(kind), htole32(length) };
	bool sent;

	pthread_mutex_lock(&mutex);
	sent = write_all(channel, &header, sizeof(header)) && write_all(channel, bytes, length);
	pthread_mutex_unlock(&mutex);
	return sent;
}

/* Returns false at the channel's end, and for what is no message. */
bool message_receive(int channel, struct message *message)
{
	struct header header;

	if (!read_all(channel, &header, sizeof(header)) || le32toh(header.length) > MAX_MESSAGE)
		return false;
	message->kind = le32toh(header.kind);
	message->length = le32toh(header.length);
	message->bytes[message->length] = '\0';
	return read_all(channel, message->bytes, message->length);
}

static void *pump_run(void *data)
{
	const struct pump *pump = data;
	char bytes[1 << 15];
	ssize_t count;

	do {
		count = TEMP_FAILURE_RETRY(read(pump->from, bytes, sizeof(bytes)));
	} while (message_send(pump->channel, pump->kind, bytes, count > 0 ? count : 0) &&
		 count > 0);
	return NULL;
}

void pump_start(struct pump *pump)
{
	if (pthread_create(&pump->thread, NULL, pump_run, pump))
		errx(1, "cannot start a thread");
}
