/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once

#include "policy/config.h"
#include "tests/fuzz/fuzz.h"

/* The hooks would drop a segment that fails this, and with it everyone's values. */
static inline void check_publishable(struct config *config)
{
	for (unsigned int i = 0; i < SEGMENT_COUNT; i++) {
		const struct table_segment *segment = table_store_seal(&config->table, i);

		FUZZ_CHECK(!segment ||
			   table_validate(segment, table_segment_size(segment->count), i) == 0);
	}
}
