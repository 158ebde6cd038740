/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Where we watch the kernel, and what each place records. None is on the data path. */
#pragma once

#include <stdint.h>

/* An end comes before its beginning, so that what is seen to begin is also seen to end. */
enum trace_point : uint8_t {
	/* The CM's own tracepoints. */
	TRACE_ID_DESTROY,
	TRACE_EVENT_HANDLER,
	TRACE_SEND_REP,
	TRACE_SEND_REQ,
	/* Our probes. */
	TRACE_DESTROY_QP,
	TRACE_QP_EVENT,	 /* an adapter reports that a program's QP has failed */
	TRACE_RXE_ERROR, /* soft-RoCE fails a QP */
	TRACE_MODIFY_FAILED,
	TRACE_MODIFY_QP,
	TRACE_MODIFY_KERNEL_QP,
	TRACE_RESOLVE_FAILED,
	TRACE_RESOLVE,
	TRACE_OPEN, /* a process opens a device */
	TRACE_POINT_COUNT,
};

enum trace_field : uint8_t {
	FIELD_THREAD,
	FIELD_CM_ID,
	FIELD_TOS,
	FIELD_QP_NUM,
	FIELD_SOURCE,
	FIELD_DESTINATION,
	FIELD_EVENT,
	FIELD_STATUS,
	FIELD_QP_TYPE,
	FIELD_PORT,
	FIELD_DEVICE,
	FIELD_MASK,
	FIELD_STATE,
	FIELD_GID_HIGH,
	FIELD_GID_LOW,
	FIELD_GID_INDEX,
	FIELD_AH_FLAGS,
	FIELD_LID,
	FIELD_MTU,
	FIELD_TIMEOUT,
	FIELD_RETRY,
	FIELD_RNR_RETRY,
	FIELD_RNR_TIMER,
	FIELD_RETRY_LEFT,
	FIELD_RNR_RETRY_LEFT,
	FIELD_PID,
	FIELD_NAME,	  /* of a process or a module */
	FIELD_HAS_SOURCE, /* a pointer */
	TRACE_FIELD_COUNT,
};

struct trace_fetch {
	enum trace_field field;
	uint8_t argument; /* for btf_locate(); with 0, @what is in the kernel's own syntax */
	const char *what; /* NULL ends a list */
};

struct trace_point_info {
	const char *name;
	const char *module;
	const char *function; /* NULL for a tracepoint */
	const struct trace_fetch *fetches[3];
	const char *filter;
	bool on_return;
	bool works_without_btf;
	bool hook_reports_it; /* so it is off while the kernel hook is on */
};

extern const struct trace_point_info trace_points[TRACE_POINT_COUNT];
extern const char *const trace_field_names[TRACE_FIELD_COUNT];
