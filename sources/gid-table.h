/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A copy of the GID tables of a device's ports. */
#pragma once

#include <infiniband/verbs.h>

#include "diagnosis/event.h"

struct local_address {
	struct address address;
	struct port_id port_id;
	uint32_t ifindex;
	int gid_index; /* or -1 for an IP address that is not in the GID table */
	enum gid_kind gid_kind;
	/* It belongs to another network namespace, such as a pod's, and so does the ifindex. */
	bool foreign;
};

/* Zero is empty. */
struct gid_table {
	struct local_address *entries; /* by port, and then by index */
	size_t count;
};

/*
 * Reads the kernel's cache, so it does not block. @room is the sum of the sizes of the ports'
 * tables. No entry is marked as foreign. The caller frees ret->entries.
 */
[[nodiscard]] int gid_table_read(struct ibv_context *verbs, uint32_t device_index, size_t room,
				 struct gid_table *ret);

/* On the port with this @number, or on any for 0. It prefers RoCE v2, and then our namespace. */
const struct local_address *gid_table_find(const struct gid_table *table, uint8_t number,
					   const struct address *address);
const struct local_address *gid_table_at(const struct gid_table *table, uint8_t number, int index);

/*
 * Calls @callback with an EVENT_ADDRESS, less its time, for each address that went, moved or came.
 */
void gid_table_compare(const struct gid_table *before, const struct gid_table *after,
		       void (*callback)(void *userdata, struct event *event), void *userdata);
