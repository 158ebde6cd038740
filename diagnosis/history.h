/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Something that happened to a peer or a port: a line of its timeline, and perhaps of the journal.
 */
#pragma once

#include "base/text.h"
#include "base/units.h"

enum history_kind {
	/* Learned values, in the order of enum learned_kind: MTU codes or ms, 0 for none. */
	HISTORY_MTU,
	HISTORY_SURVIVE,
	HISTORY_CONNECT,

	HISTORY_VERDICT,  /* from, to */
	HISTORY_OUTAGE,	  /* measured: its ms; to: the shortest budget in force, or 0 if unknown */
	HISTORY_MISMATCH, /* from: the QP's MTU code; to: what fits; measured: the pid */
	HISTORY_LINK,	  /* to: whether the port is up */
	HISTORY_FAILED,	  /* reason; measured: the ms that a connect waited */
	HISTORY_REJECTED, /* measured: the CM's reason */
	HISTORY_WORKED,	  /* for the first time, or after a failure */
	HISTORY_SILENT,	  /* to probes */
	HISTORY_PATH,	  /* to: the largest MTU code that probes get through */
	HISTORY_BLOCKED,  /* to: enum reachability */
};

enum reason {
	REASON_NONE,
	/* Why a value moved. */
	REASON_BLACK_HOLE,
	REASON_MTU_REJECTED,
	REASON_PROBED, /* on an administrator's request */
	REASON_REPAIRED,
	REASON_OUTAGE, /* measured: its ms */
	REASON_TIMEOUTS,
	REASON_SLOW_CONNECTS,
	REASON_QUIET,
	REASON_REVERTED,
	/* What failed. */
	REASON_CONNECT_TIMEOUT,
	REASON_CONNECT_ABANDONED,
	REASON_UNRESOLVED,
	REASON_RETRIES_EXHAUSTED,
	REASON_TORN_DOWN,
	REASON_QP_REFUSED,
	/* What an MTU exceeds. */
	REASON_LINK,
	REASON_PATH,
};

struct history_entry {
	uint64_t usec;
	uint32_t from, to, measured;
	uint8_t kind;
	uint8_t reason;
	uint16_t repeats; /* failures of one kind in a row share a line */
};

/* Appends to a timeline that has the newest last, and unused lines (usec 0) first. */
void history_add(struct history_entry *timeline, size_t length, const struct history_entry *entry);

static inline bool history_is_change(const struct history_entry *entry)
{
	return entry->kind <= HISTORY_CONNECT;
}
