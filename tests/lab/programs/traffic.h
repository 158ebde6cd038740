/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Messages over RC QPs, however those were connected. Any unexpected failure exits. */
#pragma once

#include <infiniband/verbs.h>

#include "tests/lab/programs/options.h"

#define MESSAGE_SIZE_MAX (1 << 20)

/* What all QPs of a process share. */
struct adapter {
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_comp_channel *channel;
	struct ibv_cq *cq;
	struct ibv_mr *mr; /* registered at the first message, if not before */
};

double now_seconds(void);

void adapter_init(struct adapter *adapter, struct ibv_context *context);
/*
 * Servers call this before they create a QP. The kernel frees a killed process's objects newest
 * first, and a QP that outlives its memory refuses a message, where one that is gone says nothing.
 */
void adapter_register(struct adapter *adapter);
struct ibv_qp_init_attr adapter_qp_template(const struct adapter *adapter);

/* Takes one completion, sleeping up to @wait_ms for it. After false, the channel is armed. */
bool adapter_poll(struct adapter *adapter, struct ibv_wc *wc, int wait_ms);

/* Prints a "connected" line with what ibv_query_qp() reports. */
void qp_print(struct ibv_qp *qp, double connect_seconds);

/* Prints a "failed" line for a connection that could not be set up. */
void failure_print(const char *cause, int status, double seconds);

/*
 * Sends what @options ask for over each QP, one message at a time and in turn, until one fails.
 * Prints a "sent" line.
 */
bool traffic_send(struct adapter *adapter, struct ibv_qp *const *qps, int count,
		  const struct options *options);

/* Posts a receive @late_ms from now. Call it at the start and after each completion. */
void traffic_receive(struct adapter *adapter, struct ibv_qp *qp, int late_ms);

/* Posts the first receives: one for a late receiver, else enough for it never to run dry. */
void traffic_start_receiving(struct adapter *adapter, struct ibv_qp *qp, int late_ms);
