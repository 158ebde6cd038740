/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * All that the preload hook keeps in a process. Records go in and out as copies, so the one lock
 * is never held outside these functions. They keep errno, and are no cancellation points.
 */
#pragma once

#include "hooks/preload/real.h"
#include "table/setup.h"

/* For a QP, a DEVX object or a CM id. */
struct record {
	struct setup setup;
	bool begun; /* the setup is valid */
	/* Of a QP: */
	bool awaits_rtr; /* the setup is its CM id's, for the RTR to come */
	/* Of a DEVX object that is an RC QP: */
	struct ibv_context *context;
	uint32_t qpn;
	/* Of a CM id: */
	bool connecting;
	bool made_synchronous;
	bool has_tos;
	bool has_ack_timeout;
	uint8_t tos;
	time_exponent_t ack_timeout;
};

/* Returns a zeroed record for an unknown @owner. */
struct record record_get(const void *owner);
/* Returns false if memory ran out. */
bool record_put(const void *owner, const struct record *record);
void record_forget(const void *owner);

/* Completes @query with what @context knows. Returns false for iWARP, or if there is no table. */
bool process_begin_setup(struct setup *setup, struct ibv_context *context,
			 struct table_query query);

/*
 * Adds the device and the process. It never waits: a report that the daemon has no room for is
 * lost.
 */
void process_report(struct hook_report report, struct ibv_context *context);
