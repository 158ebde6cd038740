/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What outlives the daemon, as text: learned values, overrides, and whether it is frozen. */
#pragma once

#include "diagnosis/diagnosis.h"

#define STATE_VERSION 1
#define STATE_BYTES_MAX (256 << 20)

/*
 * Within one boot the monotonic clock says how old a file is, so a step of the date does no harm.
 */
struct state_clock {
	char boot_id[33];
	uint64_t monotonic_usec;
	uint64_t realtime_usec;
};

/* A copy of what is stored. It points at nothing else, so another thread can format it. */
struct state_snapshot;

enum state_extent : uint8_t {
	STATE_WHOLE,
	/* The overrides and the freeze alone. Restored, they take the place of those before. */
	STATE_COMMANDS,
};

/* Null if memory ran out. */
struct state_snapshot *state_snapshot_new(const struct diagnosis *diagnosis,
					  const struct state_clock *clock,
					  enum state_extent extent);
enum state_extent state_snapshot_extent(const struct state_snapshot *snapshot);
void state_snapshot_free(struct state_snapshot *snapshot);
DEFINE_CLEANUP(struct state_snapshot *, state_snapshot_free)

/* These make a snapshot what it would be after a change. Null stands for everything. */
/* Returns false if memory ran out. */
bool state_snapshot_override(struct state_snapshot *snapshot, const struct override *override);
/* These two return whether there was anything to take back. */
bool state_snapshot_revert(struct state_snapshot *snapshot, const struct target *target);
bool state_snapshot_forget(struct state_snapshot *snapshot, const struct address *address);
void state_snapshot_freeze(struct state_snapshot *snapshot, bool frozen);

/* These return malloc'ed text, or -ENOMEM. */
int state_snapshot_format(const struct state_snapshot *snapshot, char **ret, size_t *ret_size);
int state_format(const struct diagnosis *diagnosis, const struct state_clock *clock, char **ret,
		 size_t *ret_size);

/*
 * Restores into a new diagnosis and its config. @text has a NUL after its @size bytes, and @file
 * only names it in @problem. A file that is damaged restores nothing, and gives -EINVAL. A sound
 * one may have lines that only another release knows: it returns how many it skipped, and names the
 * first.
 */
int state_restore(struct diagnosis *diagnosis, const struct state_clock *clock, const char *file,
		  const char *text, size_t size, struct problem *problem);
