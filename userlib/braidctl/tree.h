/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Picking from the tree that status_read() returns. */
#ifndef BRAIDCTL_TREE_H
#define BRAIDCTL_TREE_H

#include <json-c/json.h>
#include <stdbool.h>
#include <string.h>

/* The tree's arrays hold no nulls, so the first one is their end. */
#define for_each(item, array) \
	for (size_t item##_at = 0; ((item) = json_object_array_get_idx(array, item##_at++));)

static inline struct json_object *field(struct json_object *object, const char *key)
{
	return json_object_object_get(object, key);
}

static inline const char *text(struct json_object *object, const char *key)
{
	return json_object_get_string(field(object, key)) ?: "-";
}

static inline uint64_t number(struct json_object *object, const char *key)
{
	return json_object_get_uint64(field(object, key));
}

static inline bool flag(struct json_object *object, const char *key)
{
	return json_object_get_boolean(field(object, key));
}

static inline bool is(struct json_object *object, const char *key, const char *value)
{
	return !strcmp(text(object, key), value);
}

static inline struct json_object *find(struct json_object *array, const char *key,
				       const char *value)
{
	struct json_object *item;

	for_each(item, array)
		if (is(item, key, value))
			break;
	return item;
}

static inline bool has_address(struct json_object *object, const char *address)
{
	struct json_object *item;

	for_each(item, field(object, "addresses"))
		if (!strcmp(json_object_get_string(item), address))
			break;
	return item;
}

#endif
