// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "sources/trace-record.h"

#include <rdma/rdma_cma.h>

#include "base/text.h"

static constexpr unsigned int AH_HAS_GRH = 1; /* IB_AH_GRH */

struct record {
	const struct trace_layout *layout;
	const char *bytes;
	size_t size;
};

/* The field's size, or 0 if the record does not hold it. */
static size_t extent(const struct record *r, enum trace_field field)
{
	size_t size = r->layout->field[field].size;

	return r->layout->field[field].offset + size <= r->size ? size : 0;
}

static const char *start(const struct record *r, enum trace_field field)
{
	return extent(r, field) ? r->bytes + r->layout->field[field].offset : r->bytes;
}

#define LOAD(type, bytes)                             \
	({                                            \
		type value_;                          \
		memcpy(&value_, bytes, sizeof(type)); \
		value_;                               \
	})

static inline uint64_t number(const struct record *r, enum trace_field field)
{
	switch (extent(r, field)) {
	case 1:
		return LOAD(uint8_t, start(r, field));
	case 2:
		return LOAD(uint16_t, start(r, field));
	case 4:
		return LOAD(uint32_t, start(r, field));
	case 8:
		return LOAD(uint64_t, start(r, field));
	default:
		return 0;
	}
}

/* A string lies behind the fields, and its field has its length and its offset. */
static void take_name(const struct record *r, struct flow *flow)
{
	size_t place = number(r, FIELD_NAME), offset = place & 0xffff, size = place >> 16 & 0xffff;

	if (offset + size <= r->size)
		text_copy(flow->comm, sizeof(flow->comm), r->bytes + offset, size);
	/* A module has no task, so the probe had nothing to fetch the pid from. */
	if (!flow->comm[0])
		flow->pid = number(r, extent(r, FIELD_PID) ? FIELD_PID : FIELD_THREAD);
}

static struct endpoint endpoint_of(const struct record *r, enum trace_field field)
{
	return endpoint_parse(start(r, field), extent(r, field));
}

static uint16_t error_of(const struct record *r)
{
	return -number(r, FIELD_STATUS);
}

static bool take_cm_event(const struct record *r, struct event *event)
{
	int status = (int)number(r, FIELD_STATUS);

	switch (number(r, FIELD_EVENT)) {
	case RDMA_CM_EVENT_ADDR_ERROR:
	case RDMA_CM_EVENT_ROUTE_ERROR:
		event->type = EVENT_UNRESOLVED;
		event->flow.error = error_of(r);
		return true;
	/* An active id of a user program gets only the first of these. */
	case RDMA_CM_EVENT_CONNECT_RESPONSE:
	case RDMA_CM_EVENT_ESTABLISHED:
		event->type = EVENT_CONNECTED;
		return true;
	case RDMA_CM_EVENT_UNREACHABLE:
		event->type = EVENT_TIMED_OUT;
		return status == -ETIMEDOUT;
	case RDMA_CM_EVENT_REJECTED:
		event->type = EVENT_REJECTED;
		event->flow.reason = status;
		return true;
	case RDMA_CM_EVENT_CONNECT_ERROR:
	case RDMA_CM_EVENT_DISCONNECTED:
		event->type = EVENT_CLOSED;
		return true;
	default:
		return false;
	}
}

static bool take_cm(const struct record *r, enum trace_point point, struct event *event)
{
	struct endpoint local = endpoint_of(r, FIELD_SOURCE);
	struct endpoint peer = endpoint_of(r, FIELD_DESTINATION);
	struct flow *flow = &event->flow;

	flow->cm = true;
	flow->cm_id = number(r, FIELD_CM_ID);
	flow->passive = point == TRACE_SEND_REP;
	flow->local = local.address;
	flow->peer = peer.address;
	flow->service = flow->passive ? local.port : peer.port;
	/* A listener has no peer; unbound, it has the id 0, which may also be a connection's. */
	if (address_is_null(&peer.address))
		return false;
	if (point == TRACE_EVENT_HANDLER)
		return take_cm_event(r, event);
	event->type = point == TRACE_ID_DESTROY ? EVENT_CLOSED : EVENT_CONNECTING;
	if (event->type == EVENT_CONNECTING)
		flow->pid = number(r, FIELD_THREAD);
	return true;
}

static uint8_t attribute(const struct record *r, enum trace_field field, enum ibv_qp_attr_mask bit,
			 uint8_t max)
{
	return number(r, FIELD_MASK) & bit && number(r, field) <= max ? number(r, field)
								      : CODE_UNSET;
}

static bool is_reliable(const struct record *r)
{
	return number(r, FIELD_QP_TYPE) == IBV_QPT_RC ||
	       number(r, FIELD_QP_TYPE) == IBV_QPT_XRC_SEND;
}

static enum trace_role role_of_modify(const struct record *r)
{
	uint64_t mask = number(r, FIELD_MASK), state = number(r, FIELD_STATE);

	if (!is_reliable(r) || !(mask & IBV_QP_STATE))
		return ROLE_OTHER_CALL;
	if (state == IBV_QPS_RTR && mask & IBV_QP_AV)
		return ROLE_RTR;
	return state == IBV_QPS_RTS && mask & IBV_QP_TIMEOUT ? ROLE_RTS : ROLE_OTHER_CALL;
}

static void take_modify(const struct record *r, struct trace_event *out)
{
	uint64_t gid[] = { number(r, FIELD_GID_HIGH), number(r, FIELD_GID_LOW) }; /* as in memory */
	struct flow *flow = &out->event.flow;

	out->event.type = EVENT_QP_READY;
	out->role = role_of_modify(r);
	if (out->role == ROLE_OTHER_CALL)
		return;
	take_name(r, flow);
	flow->lid = number(r, FIELD_LID);
	if (number(r, FIELD_AH_FLAGS) & AH_HAS_GRH) {
		memcpy(&flow->peer, gid, sizeof(gid));
		flow->gid_index = number(r, FIELD_GID_INDEX);
	}
	flow->gid_kind = GID_EMPTY; /* until the port's table says otherwise */
	flow->observed = true;
	flow->applied = (struct qp_values){
		.timeout = attribute(r, FIELD_TIMEOUT, IBV_QP_TIMEOUT, EXPONENT_MAX),
		.retry_count = attribute(r, FIELD_RETRY, IBV_QP_RETRY_CNT, RETRY_MAX),
		.rnr_retry = attribute(r, FIELD_RNR_RETRY, IBV_QP_RNR_RETRY, RETRY_MAX),
		.rnr_timer = attribute(r, FIELD_RNR_TIMER, IBV_QP_MIN_RNR_TIMER, EXPONENT_MAX),
		.mtu = attribute(r, FIELD_MTU, IBV_QP_PATH_MTU, MTU_CODE_MAX),
	};
	flow->asked = flow->applied;
}

static void take_resolve(const struct record *r, struct trace_event *out)
{
	struct endpoint peer = endpoint_of(r, FIELD_DESTINATION);
	struct flow *flow = &out->event.flow;

	out->event.type = EVENT_UNRESOLVED;
	out->role = address_is_null(&peer.address) ? ROLE_OTHER_CALL : ROLE_RESOLVE;
	take_name(r, flow);
	flow->cm = true;
	flow->peer = peer.address;
	flow->service = peer.port;
	if (number(r, FIELD_HAS_SOURCE))
		flow->local = endpoint_of(r, FIELD_SOURCE).address;
}

/* A count that was 0 from the start tells nothing, and nor does a record without counts. */
static uint16_t qp_error_of(const struct record *r)
{
	if (number(r, FIELD_RETRY) && !number(r, FIELD_RETRY_LEFT))
		return ETIMEDOUT;
	if (number(r, FIELD_RNR_RETRY) && !number(r, FIELD_RNR_RETRY_LEFT))
		return ENOBUFS;
	return EIO;
}

static bool take_record(const struct record *r, enum trace_point point, struct trace_event *out)
{
	struct event *event = &out->event;

	switch (point) {
	case TRACE_DESTROY_QP:
		event->type = EVENT_QP_DESTROYED;
		return true;
	case TRACE_QP_EVENT:
	case TRACE_RXE_ERROR:
		event->type = EVENT_QP_ERROR;
		event->flow.error = qp_error_of(r);
		return true;
	case TRACE_MODIFY_QP:
	case TRACE_MODIFY_KERNEL_QP:
		take_modify(r, out);
		return true;
	case TRACE_RESOLVE:
		take_resolve(r, out);
		return true;
	case TRACE_MODIFY_FAILED:
	case TRACE_RESOLVE_FAILED:
		event->type = point == TRACE_MODIFY_FAILED ? EVENT_QP_REFUSED : EVENT_UNRESOLVED;
		event->flow.error = error_of(r);
		out->role = ROLE_FAILURE;
		return true;
	case TRACE_OPEN:
		event->type = EVENT_PROCESS;
		out->role = ROLE_OPEN;
		take_name(r, &event->flow);
		return true;
	default:
		return take_cm(r, point, event);
	}
}

bool trace_record_parse(const struct trace_layout layouts[TRACE_POINT_COUNT], const void *record,
			size_t size, struct trace_event *ret)
{
	/* Every record begins with the id of its event. */
	uint16_t id = size < sizeof(id) ? 0 : LOAD(uint16_t, record);

	for (int point = 0; id && point < TRACE_POINT_COUNT; point++) {
		const struct record r = { &layouts[point], record, size };

		if (r.layout->id != id)
			continue;
		memset(ret, 0, sizeof(*ret));
		ret->thread = number(&r, FIELD_THREAD);
		ret->event.port_id =
			(struct port_id){ number(&r, FIELD_DEVICE), number(&r, FIELD_PORT) };
		ret->event.flow.qpn = number(&r, FIELD_QP_NUM);
		ret->event.flow.traffic_class = number(&r, FIELD_TOS);
		return take_record(&r, point, ret);
	}
	return false;
}
