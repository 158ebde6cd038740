/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A CM id's path, through which an MTU and an ACK timeout reach both ends. */
#pragma once

#include "hooks/preload/process.h"

/*
 * Readies @id, whose address is resolved, to get the path that its setup calls for. Returns true
 * if the path has been set, which queues the event that rdma_resolve_route() would have.
 */
bool route_tune(struct rdma_cm_id *id, struct record *record, int timeout_ms);
