/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * A source is a module that watches one kernel interface and says what it sees as events.
 *
 * It embeds a struct source, and its constructor ends with source_add(). From then on the context
 * owns it. Requests, such as to send a probe or to publish a table, are plain functions of the
 * module, and their outcomes are events too. A source never blocks: see worker.h.
 */
#pragma once

#include <systemd/sd-event.h>

#include "diagnosis/event.h"

struct source;

/* Only free is required. */
struct source_ops {
	/* Emits now what it holds back for a batch. It may be called from another source's emit. */
	void (*flush)(struct source *source);
	/*
	 * Sees each event, its own too, once the diagnosis has taken it. After EVENT_LOST it should
	 * read its interface afresh.
	 */
	void (*observe)(struct source *source, const struct event *event);
	/* Emits nothing. */
	void (*free)(struct source *source);
};

struct source {
	struct source *prev, *next, *next_observer;
	const struct source_ops *ops;
	struct source_context *context;
};

/* What all sources share. */
struct source_context {
	sd_event *event;
	/* Where events go: the daemon, or a test. It may fill in what a source could not know. */
	void (*sink)(void *userdata, struct event *event);
	void *userdata;
	struct queries *queries; /* paces probes and SA queries */
	struct devices *devices; /* finds the port of a device index, a name or an address */

	struct source *sources, *observers; /* oldest first */
	uint64_t lost_events;
	bool flushing;
};

void source_add(struct source_context *context, struct source *source,
		const struct source_ops *ops);

/* Gives @event to the sink, and then to each source that observes. */
void source_emit(struct source *source, struct event *event);
/* Counts @count events as lost, and emits EVENT_LOST. */
void source_emit_lost(struct source *source, uint64_t count);

/*
 * Flushes each source, oldest first. A source calls it before it emits what must come after the
 * others' batches. A call from within a flush does nothing.
 */
void source_context_flush(struct source_context *context);
/* Frees the sources, newest first. */
void source_context_deinit(struct source_context *context);
