/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Lists as Slurm, pdsh and Lustre write them: gpu[001-064,070]-ib[0-7], or 10.1.0.[2-254/2].
 * Each pair of brackets holds numbers and ranges, and a range may have a step. Leading zeros fix
 * the width.
 */
#pragma once

#include "base/problem.h"

#define HOSTLIST_SEPARATORS " \t\n,;"
#define HOSTLIST_ITEM_MAX 255

/* The length of the first word of @text: up to a separator that is outside brackets. */
size_t hostlist_word_length(const char *text, size_t size);

/* How many items the word stands for, without expanding it; at most UINT64_MAX. 0 or -EINVAL. */
[[nodiscard]] int hostlist_count(const char *word, size_t length, uint64_t *ret, struct place place,
				 struct problem *problem);

/*
 * Visits each item of a word that hostlist_count() has passed. Stops at an error, and returns it.
 */
typedef int (*hostlist_visit_fn)(void *userdata, const char *item);
int hostlist_expand(const char *word, size_t length, hostlist_visit_fn visit, void *userdata);
