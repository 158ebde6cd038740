/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Finds and reads the policy's files, for the daemon and for rdmatunectl. */
#pragma once

#include "policy/policy.h"

/*
 * Reads @file alone, or if that is NULL, policy.yaml and policy.d/ from /etc, /run and /usr/lib
 * below @root. @problem describes any error.
 */
int policy_files_load(const char *file, const char *root, struct policy **ret,
		      struct problem *problem);
