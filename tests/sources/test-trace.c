// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Fetching by BTF, and joining records, on what no guest has: several adapters, other layouts. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <bpf/btf.h>
#include <cmocka.h>

#include "sources/trace-fetch.h"
#include "sources/trace-join.h"

static struct btf *make_types(void)
{
	struct btf *btf = btf__new_empty();
	int u8 = btf__add_int(btf, "u8", 1, 0), u32 = btf__add_int(btf, "unsigned int", 4, 0);
	int text = btf__add_ptr(btf, btf__add_const(btf, u8));
	int index = btf__add_typedef(btf, "u32", u32), device, device_pointer, choice;

	device = btf__add_struct(btf, "device", 2000);
	btf__add_field(btf, "index_base", u8, 0, 0);
	btf__add_field(btf, "index", index, 1400 * 8, 0);
	btf__add_field(btf, "name", text, 1408 * 8, 0);
	btf__add_field(btf, "ports", u8, 1419 * 8, 0);
	device_pointer = btf__add_ptr(btf, device);
	choice = btf__add_union(btf, nullptr, 8);
	btf__add_field(btf, "small", u8, 0, 0);
	btf__add_field(btf, "device", device_pointer, 0, 0);
	btf__add_struct(btf, "qp", 3000);
	btf__add_field(btf, "flag", u8, 0, 1);
	btf__add_field(btf, nullptr, choice, 16 * 8, 0);
	btf__add_field(btf, "inner", device, 24 * 8, 0);
	return btf;
}

static void test_fetches_follow_pointers_and_anonymous_members(void **state)
{
	static const char *const cases[][2] = {
		{ "qp.small", " port=+16($arg2):u8" },
		{ "qp.inner.index", " port=+1424($arg2):u32" },
		{ "qp.device.index", " port=+1400(+16($arg2)):u32" },
		{ "qp.device.name", " port=+0(+1408(+16($arg2))):string" },
		{ "qp.flag" },
		{ "qp.inner" },
		{ "qp.device.ind" },
		{ "qp.small.index" },
		{ "cq.small" },
	};
	struct btf *btf = make_types();

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const struct trace_fetch fetches[] = { { FIELD_PORT, 2, cases[i][0] }, {} };
		const struct trace_point_info point = { .fetches = { fetches }, .filter = "port" };
		struct fetch_plan plan = {};

		assert_int_equal(fetch_plan_make(&plan, &point, btf),
				 cases[i][1] ? 0 : -EOPNOTSUPP);
		assert_string_equal(plan.arguments, cases[i][1] ?: "");
	}
	btf__free(btf);
}

static void test_neighbouring_members_are_fetched_together(void **state)
{
	const struct trace_fetch fetches[] = {
		{ FIELD_PORT, 1, "qp.device.ports" },
		{ FIELD_DEVICE, 1, "qp.device.index" },
		{ FIELD_STATE, 1, "qp.device.index_base" },
		{ FIELD_QP_NUM, 1, "qp.inner.index" },
		{ FIELD_MASK, 0, "$arg3:u32" },
		{},
	};
	struct trace_layout layout = { .field = { [FIELD_MASK] = { 16, 4 },
						  [FIELD_PORT] = { 20, 24 },
						  [FIELD_STATE] = { 44, 8 } } };
	struct btf *btf = make_types();
	struct fetch_plan plan = {};

	assert_int_equal(
		fetch_plan_make(&plan, &(struct trace_point_info){ .fetches = { fetches } }, btf),
		0);
	assert_string_equal(plan.arguments, " mask=$arg3:u32 port=+1400(+16($arg1)):u64[3]"
					    " state=+0(+16($arg1)):u64 qp_num=+1424($arg1):u64");
	fetch_plan_unpack(&plan, &layout);
	assert_true(layout.field[FIELD_MASK].offset == 16 && layout.field[FIELD_MASK].size == 4);
	assert_true(layout.field[FIELD_DEVICE].offset == 20 &&
		    layout.field[FIELD_DEVICE].size == 4);
	assert_true(layout.field[FIELD_PORT].offset == 39 && layout.field[FIELD_PORT].size == 1);
	assert_true(layout.field[FIELD_STATE].offset == 44 && layout.field[FIELD_STATE].size == 1);
	btf__free(btf);
}

#define JOIN _cleanup_(trace_join_clear) struct trace_join join = {}

static struct trace_event last;

static bool take(struct trace_join *join, uint32_t thread, enum trace_role role, struct event event)
{
	last = (struct trace_event){ event, thread, role };
	return trace_join_take(join, &last);
}

static struct event change(uint32_t device, uint32_t qpn, uint8_t peer)
{
	return (struct event){ EVENT_QP_READY, .port_id = { device, 1 },
			       .flow = { { { peer } }, .qpn = qpn, .gid_index = 3 } };
}

static void test_adapters_may_hand_out_the_same_qp_numbers(void **state)
{
	JOIN;

	for (uint32_t device = 0; device < 8; device++)
		for (uint32_t qpn = 0; qpn < 500; qpn++)
			assert_false(
				take(&join, 1, ROLE_RTR, change(device, qpn * 1024, device + 1)));
	for (uint32_t device = 0; device < 8; device++)
		for (uint32_t qpn = 0; qpn < 500; qpn++) {
			assert_true(take(&join, 2, ROLE_RTS, change(device, qpn * 1024, 0)));
			assert_int_equal(last.event.flow.peer.bytes[0], device + 1);
		}
	assert_false(take(&join, 2, ROLE_RTS, change(0, 0, 0)));
}

static void test_a_failure_belongs_to_the_last_call_of_its_thread(void **state)
{
	const struct event failure = { EVENT_QP_REFUSED, .flow.error = ETIMEDOUT };
	JOIN;

	take(&join, 1, ROLE_RTR, change(5, 17, 1));
	take(&join, 2, ROLE_RTR, change(5, 18, 2));
	take(&join, 2, ROLE_OTHER_CALL, change(5, 19, 0));
	assert_false(take(&join, 2, ROLE_FAILURE, failure));
	assert_true(take(&join, 1, ROLE_FAILURE, failure));
	assert_true(last.event.type == EVENT_QP_REFUSED && last.event.port_id.device_index == 5);
	assert_true(last.event.flow.qpn == 17 && last.event.flow.peer.bytes[0] == 1 &&
		    last.event.flow.gid_index == 3 && last.event.flow.error == ETIMEDOUT);
	assert_false(take(&join, 1, ROLE_FAILURE, failure));
	assert_false(take(&join, 1, ROLE_RTS, change(5, 17, 0)));
}

static struct event cm(enum event_type type, uint32_t pid, uint16_t service)
{
	return (struct event){ type, .flow = { { { 9 } }, .pid = pid, .service = service } };
}

static void test_whoever_resolved_the_address_owns_the_connect(void **state)
{
	struct event by_module = cm(EVENT_UNRESOLVED, 0, 4420);
	JOIN;

	strcpy(by_module.flow.comm, "nvme_rdma");
	take(&join, 50, ROLE_RESOLVE, by_module);
	take(&join, 101, ROLE_RESOLVE, cm(EVENT_UNRESOLVED, 100, 7000));

	assert_true(take(&join, 7, ROLE_WHOLE, cm(EVENT_CONNECTING, 7, 4420)));
	assert_int_equal(last.event.flow.pid, 0);
	assert_string_equal(last.event.flow.comm, "nvme_rdma");
	assert_true(take(&join, 7, ROLE_WHOLE, cm(EVENT_UNRESOLVED, 0, 7000)));
	assert_int_equal(last.event.flow.pid, 100);
	assert_true(take(&join, 101, ROLE_WHOLE, cm(EVENT_CONNECTING, 101, 7000)));
	assert_int_equal(last.event.flow.pid, 100);
	assert_true(take(&join, 200, ROLE_WHOLE, cm(EVENT_CONNECTING, 200, 7000)));
	assert_int_equal(last.event.flow.pid, 200);
}

static void test_what_is_kept_is_bounded(void **state)
{
	JOIN;

	for (uint32_t qpn = 0; qpn < 100'000; qpn++)
		take(&join, 1, ROLE_RTR, change(0, qpn, 1));
	assert_false(take(&join, 1, ROLE_RTS, change(0, 0, 0)));
	assert_true(take(&join, 1, ROLE_RTS, change(0, 99'999, 0)));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_fetches_follow_pointers_and_anonymous_members),
		cmocka_unit_test(test_neighbouring_members_are_fetched_together),
		cmocka_unit_test(test_adapters_may_hand_out_the_same_qp_numbers),
		cmocka_unit_test(test_a_failure_belongs_to_the_last_call_of_its_thread),
		cmocka_unit_test(test_whoever_resolved_the_address_owns_the_connect),
		cmocka_unit_test(test_what_is_kept_is_bounded),
	};

	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
