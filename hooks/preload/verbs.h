/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* How a QP comes to keep the rule of its CM connection. */
#pragma once

#include "hooks/preload/process.h"

/* For a QP that librdmacm will take to RTR. */
void qp_expect(const struct ibv_qp *qp, const struct setup *setup);

/* For a QP that the program manages: the one that this thread next takes to RTR with @attr. */
void qp_expect_attributes(const struct ibv_qp_attr *attr, const struct setup *setup);

static inline bool qp_type_is_tuned(enum ibv_qp_type type)
{
	return type == IBV_QPT_RC || type == IBV_QPT_XRC_SEND || type == IBV_QPT_XRC_RECV;
}

static inline struct address address_of_gid(const union ibv_gid *gid)
{
	struct address address;

	memcpy(address.bytes, gid->raw, sizeof(address.bytes));
	return address;
}
