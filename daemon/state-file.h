/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Keeps the state on disk, without making the event loop wait for the disk. */
#pragma once

#include <systemd/sd-event.h>

#include "diagnosis/state.h"

struct state_file;

/* Restores what @directory holds. A damaged file is set aside. */
int state_file_new(sd_event *event, const char *directory, struct diagnosis *diagnosis,
		   struct state_file **ret);
/* Writes what is unsaved, and waits for that. */
void state_file_free(struct state_file *file);
DEFINE_CLEANUP(struct state_file *, state_file_free)

/* Starts a write soon, if the diagnosis has unsaved changes. */
void state_file_poke(struct state_file *file);

typedef void (*state_stored_fn)(void *userdata, int error);

/* The state as it is now, or null if memory ran out. */
struct state_snapshot *state_file_snapshot(const struct state_file *file, enum state_extent extent);
/*
 * Takes over a snapshot from this turn of the loop, which may hold a change that is not made yet,
 * and writes it at once. Unless this fails, @stored follows, and nothing else is written before.
 */
[[nodiscard]] int state_file_store(struct state_file *file, struct state_snapshot *snapshot,
				   state_stored_fn stored, void *userdata);
/* Waits for that write until @deadline_usec. After that, @stored is not called. */
void state_file_abandon(struct state_file *file, uint64_t deadline_usec);

/* Why the last write failed, or 0. */
int state_file_error(const struct state_file *file);
