// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <arpa/inet.h>
#include <err.h>
#include <poll.h>
#include <time.h>

#include "base/util.h"
#include "tests/lab/programs/traffic.h"

#define RECEIVE_DEPTH 256
#define STATUS_HUNG (-1)

double now_seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec + now.tv_nsec / 1e9;
}

void adapter_init(struct adapter *adapter, struct ibv_context *context)
{
	*adapter = (struct adapter){
		.context = context,
		.pd = ibv_alloc_pd(context),
		.channel = ibv_create_comp_channel(context),
	};
	adapter->cq = ibv_create_cq(context, 4 * RECEIVE_DEPTH, nullptr, adapter->channel, 0);
	if (!adapter->pd || !adapter->channel || !adapter->cq)
		err(1, "setting up the adapter");
}

struct ibv_qp_init_attr adapter_qp_template(const struct adapter *adapter)
{
	return (struct ibv_qp_init_attr){
		.qp_type = IBV_QPT_RC,
		.send_cq = adapter->cq,
		.recv_cq = adapter->cq,
		.cap = { .max_send_wr = 1,
			 .max_recv_wr = RECEIVE_DEPTH,
			 .max_send_sge = 1,
			 .max_recv_sge = 1 },
		.sq_sig_all = 1,
	};
}

bool adapter_poll(struct adapter *adapter, struct ibv_wc *wc, int wait_ms)
{
	struct pollfd channel = { .fd = adapter->channel->fd, .events = POLLIN };
	struct ibv_cq *cq;
	void *unused;

	for (;;) {
		ibv_req_notify_cq(adapter->cq, 0);
		if (ibv_poll_cq(adapter->cq, 1, wc) == 1)
			return true;
		if (poll(&channel, 1, wait_ms) <= 0)
			return false;
		if (ibv_get_cq_event(adapter->channel, &cq, &unused))
			err(1, "ibv_get_cq_event");
		ibv_ack_cq_events(cq, 1);
	}
}

void adapter_register(struct adapter *adapter)
{
	static char buffer[MESSAGE_SIZE_MAX];

	if (!adapter->mr)
		adapter->mr =
			ibv_reg_mr(adapter->pd, buffer, sizeof(buffer), IBV_ACCESS_LOCAL_WRITE);
	if (!adapter->mr)
		err(1, "ibv_reg_mr");
}

static struct ibv_sge adapter_buffer(struct adapter *adapter, int size)
{
	if (size > MESSAGE_SIZE_MAX)
		errx(2, "a message has at most %d bytes", MESSAGE_SIZE_MAX);
	adapter_register(adapter);
	return (struct ibv_sge){ (uintptr_t)adapter->mr->addr, size, adapter->mr->lkey };
}

void qp_print(struct ibv_qp *qp, double connect_seconds)
{
	int mask = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
		   IBV_QP_RNR_RETRY | IBV_QP_MIN_RNR_TIMER | IBV_QP_DEST_QPN;
	char gid[INET6_ADDRSTRLEN];
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;

	if (ibv_query_qp(qp, &attr, mask, &init))
		err(1, "ibv_query_qp");
	inet_ntop(AF_INET6, &attr.ah_attr.grh.dgid, gid, sizeof(gid));
	printf("{\"event\": \"connected\", \"seconds\": %.6f, \"qpn\": %u, \"peer_qpn\": %u, "
	       "\"peer\": \"%s\", \"mtu\": %d, \"timeout\": %d, \"retry_cnt\": %d, "
	       "\"rnr_retry\": %d, \"min_rnr_timer\": %d, \"traffic_class\": %d}\n",
	       connect_seconds, qp->qp_num, attr.dest_qp_num, gid, 128 << attr.path_mtu,
	       attr.timeout, attr.retry_cnt, attr.rnr_retry, attr.min_rnr_timer,
	       attr.ah_attr.grh.traffic_class);
}

void failure_print(const char *cause, int status, double seconds)
{
	printf("{\"event\": \"failed\", \"cause\": \"%s\", \"status\": %d, \"seconds\": %.6f}\n",
	       cause, status, seconds);
}

static int send_one(struct adapter *adapter, struct ibv_qp *qp, const struct options *options)
{
	struct ibv_sge buffer = adapter_buffer(adapter, options->size);
	struct ibv_send_wr request = { .sg_list = &buffer, .num_sge = 1, .opcode = IBV_WR_SEND };
	struct ibv_send_wr *refused;
	struct ibv_wc wc;

	if (ibv_post_send(qp, &request, &refused))
		return IBV_WC_WR_FLUSH_ERR;
	return adapter_poll(adapter, &wc, options->give_up_ms) ? (int)wc.status : STATUS_HUNG;
}

bool traffic_send(struct adapter *adapter, struct ibv_qp *const *qps, int count,
		  const struct options *options)
{
	double start, stall = 0;
	int status, sent = 0;

	/* Registration is slow under emulation, and no part of what is measured. */
	adapter_buffer(adapter, options->size);
	start = now_seconds();
	do {
		double posted = now_seconds(), waited;

		status = send_one(adapter, qps[sent % count], options);
		waited = now_seconds() - posted;
		stall = MAX(stall, waited);
		if (status)
			break;
		if (++sent == count && !options->quiet)
			printf("{\"event\": \"flowing\"}\n");
		if (options->interval_ms)
			usleep(options->interval_ms * USEC_PER_MSEC);
	} while (sent / count < options->messages ||
		 now_seconds() - start < options->duration_ms / 1e3);

	if (status || !options->quiet)
		printf("{\"event\": \"sent\", \"status\": %d, \"messages\": %d, \"seconds\": %.6f, "
		       "\"stall\": %.6f}\n",
		       status, sent, now_seconds() - start, stall);
	return !status;
}

void traffic_receive(struct adapter *adapter, struct ibv_qp *qp, int late_ms)
{
	struct ibv_sge buffer = adapter_buffer(adapter, MESSAGE_SIZE_MAX);
	struct ibv_recv_wr request = { .sg_list = &buffer, .num_sge = 1 }, *refused;

	if (late_ms)
		usleep(late_ms * USEC_PER_MSEC);
	/* It fails once the QP has, which is for the sender to report. */
	(void)ibv_post_recv(qp, &request, &refused);
}

void traffic_start_receiving(struct adapter *adapter, struct ibv_qp *qp, int late_ms)
{
	for (int i = 0; i < (late_ms ? 1 : RECEIVE_DEPTH); i++)
		traffic_receive(adapter, qp, 0);
}
