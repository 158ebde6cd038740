/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A process's socket to the daemon. The caller serialises. */
#pragma once

#include "table/report.h"

/* Zero has no socket yet. */
struct reporter {
	uint64_t cookie; /* of the socket that we made, or 0 */
	int fd;
	bool connected;
};

/* Never waits: a report that the daemon has no room for is lost. */
void reporter_send(struct reporter *reporter, const char *directory,
		   const struct hook_report *report);
