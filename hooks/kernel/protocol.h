/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The generic netlink family of rdmatune.ko. It exists in the initial network namespace only, and
 * every command and the report group need CAP_NET_ADMIN there.
 *
 * The family's version rises with that of the commands, the table or the reports. A daemon gives a
 * table only to a module of its own version, and hears only such a module's reports. One command
 * must stay the same in every version: the withdrawal of a segment. With it a daemon switches off
 * a module that an upgrade has left loaded, which would otherwise enforce its last table for good.
 */
#pragma once

#include "table/report.h"

#define HOOK_FAMILY "rdmatune"
#define HOOK_GROUP "reports"
#define COMMANDS_VERSION 2
#define HOOK_VERSION (COMMANDS_VERSION + TABLE_VERSION + REPORT_VERSION - 2)
#define HOOK_CHUNK_MAX 16000 /* with its headers, a chunk fits 16 KB */

/*
 * These cross into the kernel as they lie in memory, and two compilers must agree on them. A change
 * to one needs a new TABLE_VERSION or REPORT_VERSION.
 */
_Static_assert(sizeof(struct table_segment) == 24, "the format of the table has changed");
_Static_assert(sizeof(struct table_key) == 32, "the format of the table has changed");
_Static_assert(sizeof(struct table_entry) == 72, "the format of the table has changed");
_Static_assert(sizeof(struct hook_report) == 88, "the format of a report has changed");

enum hook_command {
	HOOK_CMD_UNSPEC,
	/*
	 * SEGMENT, SIZE, OFFSET, DATA: one chunk of a segment. Chunks come in order from offset 0,
	 * and the last one puts the segment in force. A SIZE of 0 withdraws it.
	 */
	HOOK_CMD_LOAD,
	/* Answered with FEATURES, CALLS, MISSED, TRACKED and REPORTED. */
	HOOK_CMD_STATUS,
	/* To the group: DATA is an array of struct hook_report, and REPORTED includes it. */
	HOOK_CMD_REPORTS,
	/* As LOAD, for the rules, which are then only kept. A LOAD may go on meanwhile. */
	HOOK_CMD_STAGE,
	/*
	 * DATA: a segment's header. Puts the staged rules in force, or fails if they have another.
	 */
	HOOK_CMD_COMMIT,
};

enum hook_attribute {
	HOOK_ATTR_UNSPEC,
	HOOK_ATTR_PAD,
	HOOK_ATTR_SEGMENT,  /* u32 */
	HOOK_ATTR_SIZE,	    /* u32, of the whole segment */
	HOOK_ATTR_OFFSET,   /* u32 */
	HOOK_ATTR_DATA,	    /* binary */
	HOOK_ATTR_FEATURES, /* u32, bits of enum hook_feature */
	HOOK_ATTR_CALLS,    /* u64 */
	HOOK_ATTR_MISSED,   /* u64 */
	HOOK_ATTR_TRACKED,  /* u64 */
	HOOK_ATTR_REPORTED, /* u64: reports made since the module was loaded, dropped ones too */
	HOOK_ATTR_COUNT,
};

enum hook_feature {
	HOOK_FEATURE_QP,
	HOOK_FEATURE_CM,
	HOOK_FEATURE_BACKOFF,
	HOOK_FEATURE_FAILURES,
	HOOK_FEATURE_COUNT,
};
