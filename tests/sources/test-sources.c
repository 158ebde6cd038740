// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The readers of what the kernel sends, for hardware and records that no guest can produce. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <arpa/inet.h>
#include <cmocka.h>
#include <infiniband/ib.h>
#include <rdma/ib_user_ioctl_verbs.h>
#include <rdma/rdma_cma.h>

#include "sources/icmp.h"
#include "sources/nldev.h"
#include "sources/trace-record.h"

union message {
	struct nlmsghdr header;
	char bytes[4096];
};

/* Each counter is a power of two, in the order of @names, so a sum shows what went into it. */
static unsigned int read_counters(const char *const *names, uint64_t *sums)
{
	union message message = { .bytes = { 0 } };
	struct nlmsghdr *header = mnl_nlmsg_put_header(message.bytes);
	struct nlattr *table = mnl_attr_nest_start(header, RDMA_NLDEV_ATTR_STAT_HWCOUNTERS);

	for (unsigned int i = 0; names[i]; i++) {
		struct nlattr *entry =
			mnl_attr_nest_start(header, RDMA_NLDEV_ATTR_STAT_HWCOUNTER_ENTRY);

		mnl_attr_put_strz(header, RDMA_NLDEV_ATTR_STAT_HWCOUNTER_ENTRY_NAME, names[i]);
		mnl_attr_put_u64(header, RDMA_NLDEV_ATTR_STAT_HWCOUNTER_ENTRY_VALUE, 1U << i);
		mnl_attr_nest_end(header, entry);
	}
	mnl_attr_nest_end(header, table);
	memset(sums, 0, COUNTER_COUNT * sizeof(*sums));
	return nldev_read_counters(header, sums);
}

static void test_counters_of_real_adapters(void **state)
{
	static const char *const mlx5[] = { "local_ack_timeout_err",
					    "duplicate_request",
					    "req_transport_retries_exceeded",
					    "rnr_nak_retry_err",
					    "out_of_buffer",
					    "roce_adp_retrans",
					    "rx_write_requests",
					    nullptr };
	static const char *const bnxt_re[] = { "to_retransmits", "dup_req", "max_retry_exceeded",
					       "rnr_naks_rcvd",	 "rx_pkts", nullptr };
	uint64_t sums[COUNTER_COUNT];

	assert_int_equal(read_counters(mlx5, sums), 6);
	assert_memory_equal(sums, ((uint64_t[COUNTER_COUNT]){ 1 + 2, 4, 8, 0, 1, 32, 0, 16 }),
			    sizeof(sums));
	assert_int_equal(read_counters(bnxt_re, sums), 4);
	assert_memory_equal(sums, ((uint64_t[COUNTER_COUNT]){ 1 + 2, 4, 8, 0, 1 }), sizeof(sums));
	assert_int_equal(read_counters((const char *[]){ "tcpRetransSegs", nullptr }, sums), 0);
}

static void test_drivers_and_iwarp(void **state)
{
	static const uint32_t ids[][2] = { { RDMA_DRIVER_MLX5, DRIVER_MLX5 },
					   { RDMA_DRIVER_BNXT_RE, DRIVER_BNXT_RE },
					   { RDMA_DRIVER_MTHCA, DRIVER_OTHER } };

	for (size_t i = 0; i < ARRAY_SIZE(ids); i++) {
		union message message = { .bytes = { 0 } };
		struct nlmsghdr *header = mnl_nlmsg_put_header(message.bytes);
		struct nldev_device device;

		mnl_attr_put_u32(header, RDMA_NLDEV_ATTR_UVERBS_DRIVER_ID, ids[i][0]);
		mnl_attr_put_strz(header, RDMA_NLDEV_ATTR_DEV_NAME, "dev0");
		mnl_attr_put_u8(header, RDMA_NLDEV_ATTR_DEV_NODE_TYPE,
				i ? IBV_NODE_CA : IBV_NODE_RNIC);
		assert_int_equal(nldev_read_driver(header), ids[i][1]);
		assert_int_equal(nldev_read_device(header, &device), i != 0);
	}
}

struct cm_record {
	uint16_t type;
	uint32_t event;
	int32_t status;
	struct sockaddr_in6 source, destination;
};

#define FIELD(name) { offsetof(struct cm_record, name), sizeof(((struct cm_record *)0)->name) }

static bool parse_cm_event(struct cm_record record, size_t size, struct trace_event *ret)
{
	const struct trace_layout layouts[TRACE_POINT_COUNT] = {
		[TRACE_EVENT_HANDLER] = { 77,
					  { [FIELD_EVENT] = FIELD(event),
					    [FIELD_STATUS] = FIELD(status),
					    [FIELD_SOURCE] = FIELD(source),
					    [FIELD_DESTINATION] = FIELD(destination) } },
	};

	record.type = 77;
	return trace_record_parse(layouts, &record, size, ret);
}

static void test_cm_events(void **state)
{
	struct cm_record record = { .event = RDMA_CM_EVENT_REJECTED,
				    .status = 26,
				    .destination = { AF_INET6, htons(4420) } };
	struct trace_event out;

	assert_false(parse_cm_event(record, sizeof(record), &out)); /* a listener's */
	inet_pton(AF_INET6, "fd00::7", &record.destination.sin6_addr);
	assert_true(parse_cm_event(record, sizeof(record), &out));
	assert_true(out.event.type == EVENT_REJECTED && out.event.flow.reason == 26 &&
		    out.event.flow.service == 4420);
	assert_string_equal(address_format(&out.event.flow.peer).text, "fd00::7");
	assert_false(parse_cm_event(record, sizeof(record) - 1, &out));

	record.event = RDMA_CM_EVENT_UNREACHABLE;
	assert_false(parse_cm_event(record, sizeof(record), &out));
	record.status = -ETIMEDOUT;
	assert_true(parse_cm_event(record, sizeof(record), &out) &&
		    out.event.type == EVENT_TIMED_OUT);
}

static void test_an_infiniband_socket_address_gives_gid_and_service(void **state)
{
	struct sockaddr_ib name = { .sib_family = AF_IB, .sib_sid = htobe64(0x01061b58) };
	struct endpoint endpoint;

	inet_pton(AF_INET6, "fe80::10:3", &name.sib_addr);
	endpoint = endpoint_parse(&name, sizeof(name));
	assert_string_equal(address_format(&endpoint.address).text, "fe80::10:3");
	assert_int_equal(endpoint.port, 7000);
	assert_int_equal(endpoint_parse(&name, sizeof(struct sockaddr_in6)).port,
			 0); /* as a tracepoint cuts it */
}

static void test_echo_replies(void **state)
{
	uint8_t packet[24 + 48] = { 0x46, [24 + 8] = 0xaa,
				    [24 + 15] = 0xaa }; /* IPv4 with options */
	struct icmp_reply reply;

	assert_true(icmp_parse_reply(packet, sizeof(packet), true, &reply));
	assert_true(reply.cookie == 0xaa000000000000aa && reply.size == 48);
	assert_false(icmp_parse_reply(packet, 24 + 15, true, &reply));
	assert_false(icmp_parse_reply(packet + 24, 48, false, &reply));
	packet[24] = 8; /* a request */
	assert_false(icmp_parse_reply(packet, sizeof(packet), true, &reply));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_counters_of_real_adapters),
		cmocka_unit_test(test_drivers_and_iwarp),
		cmocka_unit_test(test_cm_events),
		cmocka_unit_test(test_an_infiniband_socket_address_gives_gid_and_service),
		cmocka_unit_test(test_echo_replies),
	};

	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
