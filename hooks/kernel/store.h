/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The table. The caller serialises what changes it, and apart from that what is staged. */
#pragma once

#include "hooks/kernel/rdmatune.h"

/* Takes one chunk, as HOOK_CMD_LOAD describes. Returns 1 if the table has changed. */
int store_load(u32 number, u32 size, u32 offset, const void *chunk, u32 chunk_size);
/* These two are as HOOK_CMD_STAGE and HOOK_CMD_COMMIT describe. The second changes the table. */
int store_stage(u32 size, u32 offset, const void *chunk, u32 chunk_size);
int store_commit(const void *header, u32 header_size);
/* The bits of enum hook_feature that the table has a use for. */
unsigned long store_features(void);
/* Returns false if there is no table. It may be called in any context. */
bool store_begin_setup(struct setup *setup, const struct table_query *query);
/* Readers and writers must be gone. */
void store_exit(void);
