/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The kernel's path requests over RDMA netlink, and our replies. No I/O. */
#pragma once

#include <linux/netlink.h>
#include <rdma/rdma_netlink.h>

#include "infiniband/path-cache.h"

#define PATH_REQUEST_TYPE RDMA_NL_GET_TYPE(RDMA_NL_LS, RDMA_NL_LS_OP_RESOLVE)

struct path_request {
	char device[LS_DEVICE_NAME_MAX + 1];
	uint8_t port;
	struct path_key key;
};

union path_reply {
	struct nlmsghdr header;
	char bytes[128];
};

/*
 * Returns -ENOMSG for what is no path request and needs no reply, and -EBADMSG for one that is
 * damaged or that demands something new, which is to be declined. @ret then means nothing.
 */
int path_request_parse(const struct nlmsghdr *message, struct path_request *ret);

/* A NULL @record declines, upon which the kernel asks the SA itself. */
void path_reply_build(union path_reply *reply, uint32_t sequence, const struct path_record *record);
