/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* uthash, set up so that running out of memory is an error: after HASH_ADD, hh.tbl is then NULL. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/*
 * Local users choose the addresses of peers, so they must not be able to work out which collide.
 * The daemon calls this once, before it makes any table or thread. No result depends on the seed,
 * since uthash iterates in the order of insertion.
 */
[[nodiscard]] int hash_randomize(void);

unsigned int hash_bytes(const void *key, size_t size);

#define HASH_FUNCTION(key, size, hash) ((hash) = hash_bytes(key, size))
#define HASH_NONFATAL_OOM 1
#include <uthash.h>
#include <utlist.h>

/* uthash doubles a table when a chain gets this long. Its own 10 costs a look-up 3 cache misses. */
#undef HASH_BKT_CAPACITY_THRESH
#define HASH_BKT_CAPACITY_THRESH 7U
