/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Lays frames out as a burst of packets of one size, which is what
 * segmentation offload takes.
 */
#ifndef BRAID_CORE_BUILDER_H
#define BRAID_CORE_BUILDER_H

#include "conn.h"

/**
 * struct braid_builder - a burst in the making
 * @burst: the record of it, or NULL if it wants no ACK
 * @size: of @buf
 * @start: where the current packet starts
 * @at: where the next frame goes
 * @end: where the current packet must end
 */
struct braid_builder {
	struct braid_path *path;
	struct braid_buf *buf;
	struct braid_burst *burst;
	struct braid_header header;
	u32 segment;
	u32 size;
	u32 start;
	u32 at;
	u32 end;
	u16 max_spans;
	u8 packets;
};

bool braid_builder_start(struct braid_builder *builder, struct braid_path *path,
			 u8 class, u8 vpath, u32 size, u32 segment);
u32 braid_builder_room(struct braid_builder *builder, u32 least);
u32 braid_builder_capacity(const struct braid_builder *builder, u32 overhead);
void braid_builder_put(struct braid_builder *builder, const void *from,
		       u32 length);
bool braid_builder_control(struct braid_builder *builder,
			   const struct braid_control *control);
void braid_builder_acks(struct braid_builder *builder);
void braid_builder_span(struct braid_builder *builder,
			struct braid_source *source, u64 start, u64 end, u8 losses);
void braid_builder_pad(struct braid_builder *builder);
u32 braid_builder_send(struct braid_builder *builder);

static inline bool braid_builder_has_span(const struct braid_builder *builder)
{
	return builder->burst->nr_spans < builder->max_spans;
}

#endif
