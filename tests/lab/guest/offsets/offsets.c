// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Never loaded. Its absolute symbols tell harness/qp.py where this kernel keeps each attribute,
 * since the trace probes of Linux 6.1 cannot name a structure's fields.
 */
#include <linux/module.h>
#include <rdma/ib_verbs.h>

#define OFFSET(name, type, member) \
	asm(".globl offset_" #name "; .set offset_" #name ", %c0" : : "i"(offsetof(type, member)))

static void __used define_offsets(void)
{
	OFFSET(qpn, struct ib_qp, qp_num);
	OFFSET(gid_high, struct ib_qp_attr, ah_attr.grh.dgid.global.subnet_prefix);
	OFFSET(gid_low, struct ib_qp_attr, ah_attr.grh.dgid.global.interface_id);
	OFFSET(traffic_class, struct ib_qp_attr, ah_attr.grh.traffic_class);
	OFFSET(mtu, struct ib_qp_attr, path_mtu);
	OFFSET(timeout, struct ib_qp_attr, timeout);
	OFFSET(retry_cnt, struct ib_qp_attr, retry_cnt);
	OFFSET(rnr_retry, struct ib_qp_attr, rnr_retry);
	OFFSET(min_rnr_timer, struct ib_qp_attr, min_rnr_timer);
	OFFSET(peer_qpn, struct ib_qp_attr, dest_qp_num);
}

MODULE_DESCRIPTION("Structure offsets for the rdmatune lab");
MODULE_LICENSE("Dual BSD/GPL");
