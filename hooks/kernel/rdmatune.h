/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Every file of rdmatune.ko includes this first.
 *
 * The module is built on the user's host by the kernel's own compiler. Its files, and those of
 * table/ that it shares, therefore stay in the kernel's dialect of C11: no nullptr, constexpr,
 * [[attributes]] or enums with a fixed type.
 *
 * Each file calls only those that are listed after it:
 *
 *   main.c      starts and stops the others
 *   stack.c     checks that ib_core is the one that we were built for
 *   commands.c  takes the daemon's commands
 *   probes.c    attaches the handlers to the RDMA stack
 *   qp.c        handles a change to a QP
 *   cm.c        handles a CM request or reply
 *   backoff.c   handles each send of a CM request
 *   reports.c, records.c, store.c  hold the reports, the connections and the table
 *
 * Handlers run with preemption off, some with interrupts off too, and never sleep. They write only
 * to their function's arguments, and follow no pointer after it has returned. So the module can go
 * at any time, and nothing in the RDMA stack then refers to it.
 *
 * Locks are taken in the order stage_mutex, load_mutex, probes_mutex, records_lock, reports_lock.
 */
#pragma once

#define pr_fmt(format) KBUILD_MODNAME ": " format

#ifdef VENDOR_COMPAT
#include <linux/compat-2.6.h> /* a vendor stack's headers depend on it */
#endif
#include <rdma/ib_cm.h>
#include <rdma/ib_verbs.h>

#include "hooks/kernel/protocol.h"
#include "table/setup.h"

static inline struct address address_of_gid(const union ib_gid *gid)
{
	struct address address;

	memcpy(address.bytes, gid->raw, sizeof(address.bytes));
	return address;
}

static inline bool qp_type_is_tuned(enum ib_qp_type type)
{
	return type == IB_QPT_RC || type == IB_QPT_XRC_INI || type == IB_QPT_XRC_TGT;
}
