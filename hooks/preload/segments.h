/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * A process's copy of the table files. Segments are read when a look-up first needs them. No
 * descriptor or mapping is kept, so nothing that the program or anyone else does to the files can
 * hurt it. The caller serialises.
 */
#pragma once

#include <sys/stat.h>

#include "table/setup.h"

/* Zero is an empty copy. */
struct segments {
	struct table_segment *copies[SEGMENT_COUNT];
	bool current[SEGMENT_COUNT];
	const char *directory;
	struct stat seen; /* the folder, when the copies were last put in doubt */
	uint64_t changes; /* how often the folder may have changed */
	bool settled;	  /* any later change to the folder must show in its time stamp */
};

void segments_deinit(struct segments *segments);

/* setup_begin() on the table now in @directory. While that stays as it is, it costs one stat(). */
bool segments_begin_setup(struct segments *segments, const char *directory, struct setup *setup,
			  const struct table_query *query);
