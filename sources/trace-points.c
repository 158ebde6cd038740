// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * The probes use only what Linux has had since 5.4 on x86-64 and arm64: "$argN", which spares us
 * the names of registers, and offsets as numbers, which come from BTF. A return probe there cannot
 * see the function's arguments, so each has a probe at the entry beside it, and the thread joins
 * the two.
 *
 * An adapter tells only the owner of a QP that it ran out of retries, through the CQ. The kernel
 * sees just the fatal errors, and then the QP's end. Soft-RoCE is in the kernel, so it tells more.
 */
#include "sources/trace-points.h"

/* IB_QPT_RC and IB_QPT_XRC_INI. */
#define IS_RELIABLE "(qp_type == 2 || qp_type == 9)"
#define FETCHES(...) ((const struct trace_fetch[]){ __VA_ARGS__, {} })
#define QP_FETCHES(qp)                                                                  \
	FETCHES({ FIELD_QP_NUM, 1, qp ".qp_num" }, { FIELD_QP_TYPE, 1, qp ".qp_type" }, \
		{ FIELD_PORT, 1, qp ".port" }, { FIELD_DEVICE, 1, qp ".device.index" })

const char *const trace_field_names[TRACE_FIELD_COUNT] = {
	[FIELD_THREAD] = "common_pid",
	[FIELD_CM_ID] = "cm_id",
	[FIELD_TOS] = "tos",
	[FIELD_QP_NUM] = "qp_num",
	[FIELD_SOURCE] = "srcaddr",
	[FIELD_DESTINATION] = "dstaddr",
	[FIELD_EVENT] = "event",
	[FIELD_STATUS] = "status",
	[FIELD_QP_TYPE] = "qp_type",
	[FIELD_PORT] = "port",
	[FIELD_DEVICE] = "device",
	[FIELD_MASK] = "mask",
	[FIELD_STATE] = "state",
	[FIELD_GID_HIGH] = "gid_high",
	[FIELD_GID_LOW] = "gid_low",
	[FIELD_GID_INDEX] = "gid_index",
	[FIELD_AH_FLAGS] = "ah_flags",
	[FIELD_LID] = "lid",
	[FIELD_MTU] = "mtu",
	[FIELD_TIMEOUT] = "timeout",
	[FIELD_RETRY] = "retry_cnt",
	[FIELD_RNR_RETRY] = "rnr_retry",
	[FIELD_RNR_TIMER] = "rnr_timer",
	[FIELD_RETRY_LEFT] = "retry_left",
	[FIELD_RNR_RETRY_LEFT] = "rnr_retry_left",
	[FIELD_PID] = "owner_pid",
	[FIELD_NAME] = "owner_name",
	[FIELD_HAS_SOURCE] = "has_source",
};

static const struct trace_fetch attributes[] = {
	{ FIELD_MASK, 0, "$arg3:u32" },
	{ FIELD_STATE, 2, "ib_qp_attr.qp_state" },
	{ FIELD_GID_HIGH, 2, "ib_qp_attr.ah_attr.grh.dgid.global.subnet_prefix" },
	{ FIELD_GID_LOW, 2, "ib_qp_attr.ah_attr.grh.dgid.global.interface_id" },
	{ FIELD_GID_INDEX, 2, "ib_qp_attr.ah_attr.grh.sgid_index" },
	{ FIELD_TOS, 2, "ib_qp_attr.ah_attr.grh.traffic_class" },
	{ FIELD_AH_FLAGS, 2, "ib_qp_attr.ah_attr.ah_flags" },
	{ FIELD_LID, 2, "ib_qp_attr.ah_attr.ib.dlid" },
	{ FIELD_MTU, 2, "ib_qp_attr.path_mtu" },
	{ FIELD_TIMEOUT, 2, "ib_qp_attr.timeout" },
	{ FIELD_RETRY, 2, "ib_qp_attr.retry_cnt" },
	{ FIELD_RNR_RETRY, 2, "ib_qp_attr.rnr_retry" },
	{ FIELD_RNR_TIMER, 2, "ib_qp_attr.min_rnr_timer" },
	{},
};

/* An rdma_cm_id is the first member of its rdma_id_private. */
static const struct trace_fetch resolving[] = {
	{ FIELD_PID, 1, "rdma_id_private.res.task.tgid" },
	{ FIELD_NAME, 1, "rdma_id_private.res.kern_name" },
	{ FIELD_HAS_SOURCE, 0, "$arg2:u64" },
	{ FIELD_SOURCE, 0, "+0($arg2):u64[3]" },
	{ FIELD_DESTINATION, 0, "+0($arg3):u64[3]" },
	{},
};

static const struct trace_fetch rxe_retries[] = {
	{ FIELD_STATE, 1, "rxe_qp.attr.qp_state" },
	{ FIELD_RETRY, 1, "rxe_qp.attr.retry_cnt" },
	{ FIELD_RNR_RETRY, 1, "rxe_qp.attr.rnr_retry" },
	{ FIELD_RETRY_LEFT, 1, "rxe_qp.comp.retry_cnt" },
	{ FIELD_RNR_RETRY_LEFT, 1, "rxe_qp.comp.rnr_retry" },
	{},
};

static const struct trace_fetch status[] = { { FIELD_STATUS, 0, "$retval:s32" }, {} };

const struct trace_point_info trace_points[TRACE_POINT_COUNT] = {
	[TRACE_ID_DESTROY] = { "cm_id_destroy", "rdma_cm" },
	[TRACE_EVENT_HANDLER] = {
		"cm_event_handler", "rdma_cm",
		/* Not RDMA_CM_EVENT_ADDR_RESOLVED, _ROUTE_RESOLVED, _CONNECT_REQUEST or _TIMEWAIT_EXIT. */
		.filter = "event != 0 && event != 2 && event != 4 && event != 15",
	},
	[TRACE_SEND_REP] = { "cm_send_rep", "rdma_cm" },
	[TRACE_SEND_REQ] = { "cm_send_req", "rdma_cm" },
	[TRACE_DESTROY_QP] = {
		"destroy_qp", "ib_core", "ib_destroy_qp_user",
		{ QP_FETCHES("ib_qp") },
		.filter = IS_RELIABLE,
	},
	[TRACE_QP_EVENT] = {
		"qp_event", "ib_uverbs", "ib_uverbs_qp_event_handler",
		{ QP_FETCHES("ib_event.element.qp"), FETCHES({ FIELD_EVENT, 1, "ib_event.event" }) },
		/* IB_EVENT_QP_FATAL, _REQ_ERR and _ACCESS_ERR. */
		.filter = IS_RELIABLE " && event >= 1 && event <= 3",
	},
	[TRACE_RXE_ERROR] = {
		"rxe_error", "rdma_rxe", "rxe_qp_error",
		{ QP_FETCHES("rxe_qp.ibqp"), rxe_retries },
		/* When the owner asks for IB_QPS_ERR, the state is set before this call. */
		.filter = IS_RELIABLE " && state != 6",
	},
	[TRACE_MODIFY_FAILED] = {
		"modify_failed", "ib_core", "ib_modify_qp_with_udata",
		{ status },
		.filter = "status != 0",
		.on_return = true,
		.hook_reports_it = true,
	},
	/* Unfiltered, or a failure could be taken for that of the thread's previous call. */
	[TRACE_MODIFY_QP] = {
		"modify_qp", "ib_core", "ib_modify_qp_with_udata",
		{ QP_FETCHES("ib_qp"), attributes, FETCHES({ FIELD_PID, 1, "ib_qp.res.task.tgid" }) },
		.hook_reports_it = true,
	},
	/* The QP itself bears the name of rdma_cm, which made it for the client. */
	[TRACE_MODIFY_KERNEL_QP] = {
		"modify_kernel_qp", "ib_core", "ib_modify_qp",
		{ QP_FETCHES("ib_qp"), attributes, FETCHES({ FIELD_NAME, 1, "ib_qp.pd.res.kern_name" }) },
		.filter = IS_RELIABLE,
		.hook_reports_it = true,
	},
	/* Where there is no route, the call fails at once and the CM has no event. */
	[TRACE_RESOLVE_FAILED] = {
		"resolve_failed", "rdma_cm", "rdma_resolve_addr",
		{ status },
		.filter = "status != 0",
		.on_return = true,
	},
	[TRACE_RESOLVE] = { "resolve", "rdma_cm", "rdma_resolve_addr", { resolving }, .works_without_btf = true },
	[TRACE_OPEN] = {
		"open", "ib_uverbs", "ib_uverbs_open",
		{ FETCHES({ FIELD_NAME, 0, "$comm" }) },
	},
};
