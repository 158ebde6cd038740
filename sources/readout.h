/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* One round of questions to one device through RDMA netlink. It blocks, so run it on a worker. */
#pragma once

#include "sources/nldev.h"

enum resource_kind : uint8_t {
	RESOURCE_CM_ID,
	RESOURCE_QP,
};

struct resource_name {
	enum resource_kind kind;
	uint8_t port;
	uint32_t number;
};

/* A resource as it was at usec. */
struct readout_entry {
	struct resource_name name;
	uint64_t usec;
	struct flow flow;
};

struct readout_entries {
	struct readout_entry *items;
	size_t count, allocated;
};

struct readout_port {
	bool wanted;
	bool has_counters;
	uint64_t usec; /* when they were read, or 0 */
	uint64_t counters[COUNTER_COUNT];
};

struct readout {
	void *owner; /* for the loop */
	struct nldev_device device;
	enum driver driver;
	struct netlink *netlink; /* an earlier readout's, or NULL for a new one */

	/* What to ask, beside the counters of each wanted port. */
	bool count;
	bool dump;
	/*
	 * Without a dump, QPs to read; one that is missing is answered as QP_GONE. With a dump, the
	 * resources that are thought to exist; each that the dump lacks is asked for by itself.
	 */
	struct resource_name *names;
	size_t name_count;

	/* The answers. */
	bool counted;
	struct nldev_summary summary;
	uint64_t started_usec;
	bool conclusive; /* of the names, those that are not among the entries are gone */
	bool complete;	 /* as far as we can tell, the dump missed nothing else either */
	struct readout_entries entries; /* CM ids first */
	struct readout_port ports[];	/* port 1 first */
};

/* Asks for nothing yet. Returns NULL if memory ran out. */
struct readout *readout_new(const struct nldev_device *device, enum driver driver);
/* These two take a struct readout, as work_ops has them. */
void readout_run(void *data);
void readout_free(void *data);
