/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * RC QPs that get no answer, with no peer and no packet on the cable. Each is aimed at another QP
 * of the same port, which is left in RESET and so drops all that it is sent. Errors are negative
 * errnos.
 */
#pragma once

#include <infiniband/verbs.h>

#include "base/address.h"
#include "table/tuning.h"

struct loopback {
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_cq *cq;
	struct ibv_qp *sink;
	struct ibv_ah_attr path;
	struct address address; /* the port's own */
};

/* -ENETDOWN if the port is not active. After an error too, the caller closes it. */
[[nodiscard]] int loopback_open(struct loopback *loopback, struct ibv_device *device, uint8_t port);
/* Destroy its QPs first. */
void loopback_close(struct loopback *loopback);

/*
 * Makes a QP that is ready to send. @timers goes in as asked for, and comes out as the QP has it.
 */
[[nodiscard]] int loopback_connect(struct loopback *loopback, struct qp_timers *timers,
				   uint32_t first_psn, struct ibv_qp **ret);
/* Sends an empty message, whose completion comes to loopback->cq with @id. */
[[nodiscard]] int loopback_send(struct ibv_qp *qp, uint64_t id);
