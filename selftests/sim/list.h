/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Circular lists, with the kernel's interface.
 */
#ifndef BRAID_SIM_LIST_H
#define BRAID_SIM_LIST_H

struct list_head {
	struct list_head *next;
	struct list_head *prev;
};

#define LIST_HEAD(name)	struct list_head name = { &(name), &(name) }

static inline void INIT_LIST_HEAD(struct list_head *head)
{
	head->next = head;
	head->prev = head;
}

static inline bool list_empty(const struct list_head *head)
{
	return head->next == head;
}

static inline bool list_is_last(const struct list_head *link,
				const struct list_head *head)
{
	return link->next == head;
}

static inline void list_join(struct list_head *left, struct list_head *right)
{
	left->next = right;
	right->prev = left;
}

static inline void list_add(struct list_head *link, struct list_head *after)
{
	list_join(link, after->next);
	list_join(after, link);
}

static inline void list_add_tail(struct list_head *link, struct list_head *head)
{
	list_add(link, head->prev);
}

static inline bool list_is_singular(const struct list_head *head)
{
	return head->next != head && head->next == head->prev;
}

/* As in the kernel, a second removal crashes. */
static inline void list_del(struct list_head *link)
{
	list_join(link->prev, link->next);
	*link = (struct list_head) {};
}

static inline void list_del_init(struct list_head *link)
{
	list_del(link);
	INIT_LIST_HEAD(link);
}

static inline void list_splice_init(struct list_head *from, struct list_head *to)
{
	if (list_empty(from))
		return;
	list_join(from->prev, to->next);
	list_join(to, from->next);
	INIT_LIST_HEAD(from);
}

#define list_entry(link, type, field)	container_of(link, type, field)
#define list_first_entry(head, type, field) list_entry((head)->next, type, field)
#define list_first_entry_or_null(head, type, field) \
	(list_empty(head) ? NULL : list_first_entry(head, type, field))

#define list_link(at, field) \
	((struct list_head *)((char *)(at) + offsetof(typeof(*(at)), field)))
#define list_next_entry(at, field) \
	list_entry(list_link(at, field)->next, typeof(*(at)), field)
#define list_prev_entry(at, field) \
	list_entry(list_link(at, field)->prev, typeof(*(at)), field)

#define list_for_each_entry(at, head, field)				\
	for ((at) = list_entry((head)->next, typeof(*(at)), field);	\
	     list_link(at, field) != (head); (at) = list_next_entry(at, field))

#define list_last_entry(head, type, field)	list_entry((head)->prev, type, field)

#define list_for_each_entry_reverse(at, head, field)			\
	for ((at) = list_entry((head)->prev, typeof(*(at)), field);	\
	     list_link(at, field) != (head); (at) = list_prev_entry(at, field))

#define list_for_each_entry_safe(at, ahead, head, field)			\
	for ((at) = list_first_entry(head, typeof(*(at)), field);		\
	     list_link(at, field) != (head) &&					\
	     ((ahead) = list_next_entry(at, field), 1);				\
	     (at) = (ahead))

#endif
