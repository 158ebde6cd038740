// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The table: segments arrive in chunks, are validated whole, and are swapped in under RCU. */
#include "hooks/kernel/store.h"

#include <linux/rcupdate.h>
#include <linux/slab.h>

struct stored {
	struct rcu_head rcu;
	u32 number;
	u32 size;
	u32 filled;
	u8 bytes[] __aligned(8);
};

static struct stored __rcu *segments[SEGMENT_COUNT];
static struct stored *arriving, *staged; /* one of each: there is one daemon */

/* For a reader under RCU, or for the one writer. */
static const struct table_segment *segment_in_force(void *context, unsigned int number)
{
	struct stored *stored = rcu_dereference_raw(segments[number]);

	return stored ? (const struct table_segment *)stored->bytes : NULL;
}

bool store_begin_setup(struct setup *setup, const struct table_query *query)
{
	bool found;

	rcu_read_lock();
	found = setup_begin(setup, segment_in_force, NULL, query);
	rcu_read_unlock();
	return found;
}

unsigned long store_features(void)
{
	const struct table_segment *rules = segment_in_force(NULL, SEGMENT_RULES);
	unsigned long features =
		BIT(HOOK_FEATURE_QP) | BIT(HOOK_FEATURE_CM) | BIT(HOOK_FEATURE_FAILURES);

	if (!rules)
		return 0;
	if (rules->flags & TABLE_OBSERVE)
		return features;
	for (unsigned int i = 0; i < SEGMENT_COUNT; i++) {
		const struct table_segment *segment = segment_in_force(NULL, i);

		if (segment && segment->flags & TABLE_SCHEDULES)
			features |= BIT(HOOK_FEATURE_BACKOFF);
	}
	return features;
}

static void put_in_force(u32 number, struct stored *stored)
{
	struct stored *old = rcu_replace_pointer(segments[number], stored, true);

	if (old)
		kvfree_rcu(old, rcu);
}

static void drop(struct stored **slot)
{
	kvfree(*slot);
	*slot = NULL;
}

static int begin_segment(struct stored **slot, u32 number, u32 size)
{
	struct stored *stored;

	if (size > table_segment_size(TABLE_ENTRIES_MAX))
		return -E2BIG;
	drop(slot);
	stored = kvmalloc(struct_size(stored, bytes, size), GFP_KERNEL | __GFP_NOWARN);
	if (!stored)
		return -ENOMEM;
	*stored = (struct stored){ .number = number, .size = size };
	*slot = stored;
	return 0;
}

static int fill(struct stored *stored, u32 number, u32 size, u32 offset, const void *chunk,
		u32 chunk_size)
{
	if (!stored || stored->number != number || stored->size != size ||
	    stored->filled != offset || !chunk_size || chunk_size > size - offset)
		return -EINVAL;
	memcpy(stored->bytes + offset, chunk, chunk_size);
	stored->filled += chunk_size;
	return stored->filled < size ? 0 : table_validate(stored->bytes, size, number);
}

/* An error empties the slot, so a segment that is whole there is also valid. */
static int add_chunk(struct stored **slot, u32 number, u32 size, u32 offset, const void *chunk,
		     u32 chunk_size)
{
	int r = offset ? 0 : begin_segment(slot, number, size);

	r = r ?: fill(*slot, number, size, offset, chunk, chunk_size);
	if (r)
		drop(slot);
	return r;
}

static bool is_whole(const struct stored *stored)
{
	return stored && stored->filled == stored->size;
}

int store_load(u32 number, u32 size, u32 offset, const void *chunk, u32 chunk_size)
{
	int r;

	if (number >= SEGMENT_COUNT)
		return -EINVAL;
	if (!size) {
		put_in_force(number, NULL);
		return 1;
	}
	r = add_chunk(&arriving, number, size, offset, chunk, chunk_size);
	if (!is_whole(arriving))
		return r;
	put_in_force(number, arriving);
	arriving = NULL;
	return 1;
}

int store_stage(u32 size, u32 offset, const void *chunk, u32 chunk_size)
{
	return add_chunk(&staged, SEGMENT_RULES, size, offset, chunk, chunk_size);
}

int store_commit(const void *header, u32 header_size)
{
	if (!is_whole(staged) || header_size != sizeof(struct table_segment))
		return -ESTALE;
	if (memcmp(staged->bytes, header, header_size)) {
		drop(&staged);
		return -ESTALE;
	}
	put_in_force(SEGMENT_RULES, staged);
	staged = NULL;
	return 0;
}

void store_exit(void)
{
	for (unsigned int i = 0; i < SEGMENT_COUNT; i++)
		kvfree(rcu_dereference_protected(segments[i], true));
	kvfree(arriving);
	kvfree(staged);
}
