/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Finds and reads the policy's files, for the daemon and for rdmatunectl. */
#pragma once

#include "policy/policy.h"

struct policy_text {
	char *path;
	char *bytes;
	size_t size;
};

/* All that a policy is made from: its files in order, and then its host files. Zero is empty. */
struct policy_texts {
	struct policy_text *files;
	size_t count, allocated;
	struct problem warnings[POLICY_WARNINGS_MAX]; /* of files that were not read */
	size_t warning_count;
};

/* It copies both. Returns 0 or -ENOMEM. */
[[nodiscard]] int policy_texts_add(struct policy_texts *texts, const char *path, const char *bytes,
				   size_t size);
void policy_texts_deinit(struct policy_texts *texts);

/*
 * None of these logs or shares any state, and @problem describes any error. Host names are left to
 * host_names_bind().
 */

/*
 * Reads @file alone, or if that is NULL, policy.yaml and policy.d/ from /etc, /run and /usr/lib
 * below @root.
 */
[[nodiscard]] int policy_files_read(const char *file, const char *root, struct policy_texts *ret,
				    struct problem *problem);
/*
 * A host file that is not among @texts is read and added, so the same texts give the same policy.
 */
[[nodiscard]] int policy_from_texts(struct policy_texts *texts, struct policy **ret,
				    struct problem *problem);
/* Both steps. */
[[nodiscard]] int policy_files_load(const char *file, const char *root, struct policy **ret,
				    struct problem *problem);
