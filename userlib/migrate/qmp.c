// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <err.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "qmp.h"

/* QEMU does not answer while it stops the guest and sends the last of its state. */
#define PATIENCE_SECONDS	120

/* Ends the program if it fails. */
void qmp_open(struct qmp *qmp, const char *path)
{
	const struct timeval patience = { .tv_sec = PATIENCE_SECONDS };
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

	if (strlen(path) >= sizeof(address.sun_path))
		errx(1, "%s is too long for a socket's name", path);
	memcpy(address.sun_path, path, strlen(path));
	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)) ||
	    connect(fd, (struct sockaddr *)&address, sizeof(address)))
		err(1, "cannot connect to %s", path);
	*qmp = (struct qmp){ .path = path, .stream = fdopen(fd, "r") };
	if (!qmp->stream || !qmp_do(qmp, "qmp_capabilities", NULL))
		errx(1, "%s is not a QMP socket", path);
}

/* Takes keys and their strings in turn, up to a NULL key. */
struct json_object *qmp_object(const char *key, ...)
{
	struct json_object *object = json_object_new_object();
	va_list args;

	va_start(args, key);
	for (; key; key = va_arg(args, const char *))
		json_object_object_add(object, key,
				       json_object_new_string(va_arg(args, const char *)));
	va_end(args);
	return object;
}

/* An absent value is empty. */
const char *qmp_text(struct json_object *object, const char *key)
{
	return json_object_get_string(json_object_object_get(object, key)) ?: "";
}

/* Skips the greeting and events. */
static struct json_object *read_answer(struct qmp *qmp)
{
	struct json_object *message = NULL;
	char *line = NULL;
	size_t size = 0;

	do {
		json_object_put(message);
		message = getline(&line, &size, qmp->stream) > 0 ? json_tokener_parse(line) : NULL;
	} while (message && !json_object_object_get(message, "return") &&
		 !json_object_object_get(message, "error"));
	free(line);
	return message;
}

/* Takes @arguments, which may be NULL. Returns the result for the caller to put, or NULL. */
struct json_object *qmp_ask(struct qmp *qmp, const char *command, struct json_object *arguments)
{
	struct json_object *request = qmp_object("execute", command, NULL), *answer = NULL, *result;

	if (arguments)
		json_object_object_add(request, "arguments", arguments);
	if (!qmp->lost &&
	    dprintf(fileno(qmp->stream), "%s\n", json_object_to_json_string(request)) > 0)
		answer = read_answer(qmp);
	json_object_put(request);

	qmp->lost = !answer;
	snprintf(qmp->error, sizeof(qmp->error), "%s", qmp->lost ? "QEMU does not answer" :
		 qmp_text(json_object_object_get(answer, "error"), "desc"));
	result = json_object_get(json_object_object_get(answer, "return"));
	json_object_put(answer);
	return result;
}

bool qmp_do(struct qmp *qmp, const char *command, struct json_object *arguments)
{
	struct json_object *result = qmp_ask(qmp, command, arguments);
	bool done = result;

	json_object_put(result);
	return done;
}
