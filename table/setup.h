/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * One connection on its way to RTS: what each step is to get, and what to report. Both hooks
 * call this, so they differ only in how they come by the values. In observe mode every step
 * returns what it was given.
 */
#pragma once

#include "report.h"

struct cm_path {
	mtu_code_t mtu;
	time_exponent_t lifetime;
};

struct setup {
	struct table_answer answer; /* as of the first step: a connection keeps its rule */
	struct address peer;
	uint16_t flags; /* REPORT_* */
	uint16_t service;
	uint16_t lid;
	uint8_t port;
	/* The caller fills in these four. */
	uint8_t traffic_class;
	struct address local;
	uint32_t remote_qpn;
	uint16_t gid_index;

	struct qp_values asked;
	struct qp_values planted; /* ours, which the CM will hand to the QP as if asked for */
	struct qp_values applied;
	struct qp_timers last_question;
	struct qp_timers last_choice;
	bool reported;
	bool left_to_kernel; /* by the preload hook, but for a QP that the kernel does not see */
};

/* Returns false if there is no table. */
bool setup_begin(struct setup *setup, table_segment_fn segment_fn, void *context,
		 const struct table_query *query);

/* From here on every step returns what it is given. */
void setup_leave_alone(struct setup *setup);

/* The connecting side's path, and then its retry count. Both QPs follow them. */
struct cm_path setup_path(struct setup *setup, struct cm_path path, uint8_t retry_count);
uint8_t setup_retry_count(struct setup *setup, time_exponent_t lifetime, uint8_t retry_count);
/* The count in a CM request or reply, which is for the QP at the other end. */
uint8_t setup_peer_rnr_retry(const struct setup *setup, uint8_t rnr_retry);

/* One change to the QP, with CODE_UNSET for what it leaves out. The MTU is never changed here. */
struct qp_values setup_modify(struct setup *setup, struct qp_values values);

/* Leaves zero what it says of the device and the process. */
struct hook_report setup_report(const struct setup *setup, uint32_t qpn);
