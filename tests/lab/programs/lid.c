// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Takes an RC or XRC QP to RTS by LID alone, and prints what it got. Nothing need be at that LID.
 */
#include <err.h>
#include <stdlib.h>
#include <string.h>

#include "tests/lab/programs/traffic.h"

static struct ibv_context *open_device(const char *name)
{
	for (struct ibv_device **device = ibv_get_device_list(nullptr); device && *device; device++)
		if (strcmp(ibv_get_device_name(*device), name) == 0)
			return ibv_open_device(*device);
	errx(1, "no device %s", name);
}

int main(int argc, char **argv)
{
	static const int masks[] = {
		[IBV_QPS_INIT] = IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS,
		[IBV_QPS_RTR] = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
				IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
		[IBV_QPS_RTS] = IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
				IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC,
	};
	struct ibv_qp_attr attr = {
		.path_mtu = IBV_MTU_4096,
		.port_num = 1,
		.timeout = 14,
		.retry_cnt = 7,
		.ah_attr.port_num = 1,
	};
	struct ibv_qp_init_attr template;
	struct adapter adapter = {};
	struct ibv_qp *qp;

	if (argc != 4)
		errx(2, "expected DEVICE rc|xrc LID");
	adapter_init(&adapter, open_device(argv[1]));
	template = adapter_qp_template(&adapter);
	template.qp_type = strcmp(argv[2], "xrc") == 0 ? IBV_QPT_XRC_SEND : IBV_QPT_RC;
	qp = ibv_create_qp(adapter.pd, &template);
	if (!qp)
		err(1, "ibv_create_qp");

	attr.ah_attr.dlid = strtoul(argv[3], nullptr, 0);
	for (attr.qp_state = IBV_QPS_INIT; attr.qp_state <= IBV_QPS_RTS; attr.qp_state++)
		if (ibv_modify_qp(qp, &attr, IBV_QP_STATE | masks[attr.qp_state]))
			err(1, "ibv_modify_qp");
	qp_print(qp, 0);
	return 0;
}
