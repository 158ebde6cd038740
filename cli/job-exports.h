/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A rule, as the variables of NCCL and UCX. */
#pragma once

#include "table/tuning.h"

/*
 * Sets the variables in our environment. @port_mtu is the smallest MTU of a port that is up, or 0.
 */
void job_export(const struct tuning *tuning, mtu_code_t port_mtu);
