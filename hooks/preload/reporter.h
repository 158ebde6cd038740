/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A process's socket to the daemon. The caller serialises. */
#pragma once

#include "table/report.h"

/* Zero has no socket yet. */
struct reporter {
	uint64_t cookie; /* of the socket that we made, or 0 */
	int fd;
	bool connected;
	uint64_t absent_at; /* the count of changes at which there was no daemon, or 0 */
};

/*
 * Never waits: a report that the daemon has no room for is lost. A daemon that starts changes
 * @directory, so an absent one is looked for again only when @changes has risen.
 */
void reporter_send(struct reporter *reporter, const char *directory, uint64_t changes,
		   const struct hook_report *report);
