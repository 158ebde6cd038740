/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Findings about the routes to and from this host's RDMA ports. */
#pragma once

#include "policy/policy.h"
#include "report/writer.h"

/*
 * The host's files are below @root, which may be "". @policy may be NULL; its names are looked up.
 */
void doctor_network(struct writer *writer, const char *root, struct policy *policy);
