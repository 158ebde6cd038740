/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What both hooks tell the daemon about each RC or XRC QP, whether they changed it or not. */
#pragma once

#include "table.h"

#define REPORT_VERSION 2
#define REPORT_DEVICE_MAX 64 /* IB_DEVICE_NAME_MAX */
#define REPORT_COMM_MAX 16   /* TASK_COMM_LEN */

#define REPORT_CM 0x01	    /* set up by the CM */
#define REPORT_PASSIVE 0x02 /* we accepted */
#define REPORT_KERNEL_CLIENT 0x04
#define REPORT_INFINIBAND 0x08

/* The kernel hook leaves the timers of such a QP alone, so that selftest can measure them. */
#define SELFTEST_COMM "rdmatunectl"
#define SELFTEST_PSN 0x5e1f7e /* its send PSN */

/* CODE_UNSET where the hook did not see a value. */
struct qp_values {
	time_exponent_t timeout;
	uint8_t retry_count;
	uint8_t rnr_retry;
	rnr_code_t rnr_timer;
	mtu_code_t mtu;
};

#define QP_VALUES_UNSET \
	((struct qp_values){ CODE_UNSET, CODE_UNSET, CODE_UNSET, CODE_UNSET, CODE_UNSET })

/*
 * Sent once for a QP, when it goes to RTS; an XRC target never does, and is reported at RTR. A QP
 * that cannot go to RTR is reported then, with the error.
 */
struct hook_report {
	uint16_t version;
	uint16_t flags;
	uint32_t qpn;
	uint32_t pid; /* in the initial namespace; the daemon fills it in for the preload hook */
	uint16_t service;
	uint16_t lid;
	struct address peer;	/* GID */
	struct address local;	/* GID */
	struct qp_values asked; /* before we changed the path, the CM message or the attributes */
	struct qp_values applied;
	uint8_t port;
	uint8_t traffic_class;
	uint32_t device_index; /* the kernel's, which a rename leaves as it is */
	uint16_t error;	       /* a positive errno, or 0 */
	uint16_t gid_index;    /* 0 if the QP names no GID */
	uint32_t remote_qpn;
	char comm[REPORT_COMM_MAX]; /* for a kernel client, its module */
};
