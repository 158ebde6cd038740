/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The daemon's end of rdmatune.ko, which may be loaded and unloaded at any time. */
#pragma once

#include "sources/source.h"

struct kernel_hook;

/* The module has come, and needs every segment, or has gone. It gets the context's userdata. */
typedef void (*kernel_hook_changed_fn)(void *userdata);

struct kernel_hook_status {
	bool loaded;
	bool usable;	  /* speaks our version, and took the last segment that we gave it */
	bool cm;	  /* it can change CM requests and replies */
	bool qp;	  /* it can change QP attributes */
	bool backoff;	  /* it can change the waits of a connect */
	uint64_t calls;	  /* of its probe handlers */
	uint64_t missed;  /* probe hits that the kernel skipped */
	uint64_t tracked; /* QPs and CM ids that it holds memory for */
	bool outdated;	  /* it is of another release, and enforces nothing */
};

/*
 * Adds the source that emits the module's reports. It does not call @changed for a module that is
 * already there, and leaves the table in force when it is freed.
 */
int kernel_hook_new(struct source_context *context, kernel_hook_changed_fn changed,
		    struct kernel_hook **ret);

/* In force on return. A NULL segment is withdrawn. Without the module this does nothing. */
int kernel_hook_publish(struct kernel_hook *hook, unsigned int number,
			const struct table_segment *segment);
struct kernel_hook_status kernel_hook_status(struct kernel_hook *hook);

/*
 * Hands the module rules that are about to be published, which then takes no time. It may run on
 * any thread. If it fails, publishing is only slower.
 */
void kernel_hook_stage(const struct table_segment *rules);

/* Withdraws the table from a module of any version, if one is loaded. It needs no event loop. */
int kernel_hook_withdraw(void);
