/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The daemon's own copy of the table: edited entry by entry, published segment by segment. */
#pragma once

#include "base/util.h"
#include "table/table.h"

/* Zero is an empty store. */
struct table_store {
	struct table_segment *segments[SEGMENT_COUNT];
	size_t allocated[SEGMENT_COUNT]; /* in bytes */
	bool dirty[SEGMENT_COUNT];	 /* changed since it was last sealed */
	bool kernel_cm;			 /* for TABLE_KERNEL_CM */
};

void table_store_deinit(struct table_store *store);

/* Takes over a malloc'ed rules segment with its count, flags and sorted entries filled in. */
void table_store_set_rules(struct table_store *store, struct table_segment *rules);
/*
 * Its two halves. The first takes the time, and may run on any thread. The second returns the old.
 */
void table_rules_finish(struct table_segment *rules);
[[nodiscard]] struct table_segment *table_store_swap_rules(struct table_store *store,
							   struct table_segment *rules);

/* For every kind but rules. Returns 0, -ENOMEM or -E2BIG. */
int table_store_set(struct table_store *store, const struct table_entry *entry);
void table_store_remove(struct table_store *store, const struct table_key *key);
const struct table_entry *table_store_find(const struct table_store *store,
					   const struct table_key *key);

/* A table_segment_fn, whose context is the store. */
const struct table_segment *table_store_segment(void *store, unsigned int number);
bool table_store_lookup(const struct table_store *store, const struct table_query *query,
			struct table_answer *answer);

/*
 * Visits each rule entry whose peers include the one in @query, whatever its service and device.
 * Stops at a result that is not 0, and returns it.
 */
typedef int (*table_visit_fn)(void *userdata, const struct table_entry *entry);
int table_store_each_covering(const struct table_store *store, const struct table_query *query,
			      table_visit_fn visit, void *userdata);

/* Completes a segment's header and marks it clean. Returns NULL for an empty segment. */
const struct table_segment *table_store_seal(struct table_store *store, unsigned int number);
