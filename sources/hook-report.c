// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "sources/hook-report.h"

#include "base/text.h"

static uint8_t code_up_to(uint8_t code, uint8_t max)
{
	return code <= max ? code : CODE_UNSET;
}

static struct qp_values possible_values(struct qp_values values)
{
	return (struct qp_values){
		.timeout = code_up_to(values.timeout, EXPONENT_MAX),
		.retry_count = code_up_to(values.retry_count, RETRY_MAX),
		.rnr_retry = code_up_to(values.rnr_retry, RETRY_MAX),
		.rnr_timer = code_up_to(values.rnr_timer, EXPONENT_MAX),
		.mtu = mtu_is_size(values.mtu) ? values.mtu : CODE_UNSET,
	};
}

int hook_report_parse(const void *bytes, size_t size, struct event *ret)
{
	struct hook_report report;

	if (size != sizeof(report))
		return -EBADMSG;
	memcpy(&report, bytes, size);
	if (report.version != REPORT_VERSION)
		return -EBADMSG;

	*ret = (struct event){
		.type = report.error ? EVENT_QP_REFUSED : EVENT_QP_READY,
		.port_id = { report.device_index, report.port },
		.flow = {
			.peer = report.peer,
			.local = report.local,
			.qpn = report.qpn,
			.remote_qpn = report.remote_qpn,
			.pid = report.pid,
			.service = report.service,
			.error = report.error,
			.lid = report.lid,
			.gid_index = report.gid_index,
			.traffic_class = report.traffic_class,
			.cm = report.flags & REPORT_CM,
			.passive = report.flags & REPORT_PASSIVE,
			.asked = possible_values(report.asked),
			.applied = possible_values(report.applied),
		},
	};
	/* The hook found no address at that index. The port's table has the last word. */
	if (report.error && address_is_null(&report.local))
		ret->flow.gid_kind = GID_EMPTY;
	text_copy(ret->flow.comm, sizeof(ret->flow.comm), report.comm, sizeof(report.comm));
	return 0;
}
