// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The daemon's end of the kernel hook, with netlink.c, on socket pairs to a stand-in kernel. */
#include <linux/genetlink.h>
#include <setjmp.h>
#include <stdarg.h>

#include "hooks/kernel/protocol.h"
#include "sources/kernel-hook.h"
#include "sources/netlink.h"
#include "tests/table/table-builder.h"

#include <cmocka.h>

#define GROUP 9

struct mnl_socket {
	int ours, kernels;
};

static struct {
	struct mnl_socket sockets[2]; /* calls, notifications */
	unsigned int opened;
	uint16_t family;
	uint32_t version;
	unsigned int joined;
	int load_error;
	bool overrun;
	unsigned int loads;
	uint32_t size;
	size_t filled;
	char segment[100000];
} kernel;

static struct {
	unsigned int changes, reports;
	struct flow last;
} seen;

static char buffer[8192] __attribute__((aligned(8)));
static struct source_context context;
static struct kernel_hook *hook;

static struct nlmsghdr *message_start(uint16_t type, uint32_t sequence)
{
	struct nlmsghdr *message = mnl_nlmsg_put_header(buffer);

	message->nlmsg_type = type;
	message->nlmsg_seq = sequence;
	/* The generic header and an error code are the same size. */
	mnl_nlmsg_put_extra_header(message, GENL_HDRLEN);
	return message;
}

static void message_send(unsigned int socket, const struct nlmsghdr *message)
{
	assert_true(send(kernel.sockets[socket].kernels, message, message->nlmsg_len, 0) > 0);
}

static void describe_family(unsigned int socket, uint32_t sequence, const char *name, uint16_t id)
{
	struct nlmsghdr *message = message_start(GENL_ID_CTRL, sequence);
	struct nlattr *groups, *group;

	mnl_attr_put_strz(message, CTRL_ATTR_FAMILY_NAME, name);
	mnl_attr_put_u16(message, CTRL_ATTR_FAMILY_ID, id);
	mnl_attr_put_u32(message, CTRL_ATTR_VERSION, kernel.version);
	groups = mnl_attr_nest_start(message, CTRL_ATTR_MCAST_GROUPS);
	group = mnl_attr_nest_start(message, 1);
	mnl_attr_put_u32(message, CTRL_ATTR_MCAST_GRP_ID, GROUP);
	mnl_attr_nest_end(message, group);
	mnl_attr_nest_end(message, groups);
	message_send(socket, message);
}

static int take_chunk(const struct nlmsghdr *request)
{
	const struct nlattr *attrs[HOOK_ATTR_COUNT] = { 0 }, *data;

	netlink_index(mnl_nlmsg_get_payload_offset(request, GENL_HDRLEN),
		      mnl_nlmsg_get_payload_len(request) - GENL_HDRLEN, attrs, ARRAY_SIZE(attrs));
	data = attrs[HOOK_ATTR_DATA];
	kernel.loads++;
	kernel.size = netlink_number(attrs[HOOK_ATTR_SIZE]);
	kernel.filled = netlink_number(attrs[HOOK_ATTR_OFFSET]);
	if (data) {
		memcpy(kernel.segment + kernel.filled, mnl_attr_get_payload(data),
		       mnl_attr_get_payload_len(data));
		kernel.filled += mnl_attr_get_payload_len(data);
	}
	return kernel.load_error;
}

static int serve(const struct nlmsghdr *request)
{
	struct nlmsghdr *reply;

	if (request->nlmsg_type == GENL_ID_CTRL) {
		if (kernel.family)
			describe_family(0, request->nlmsg_seq, HOOK_FAMILY, kernel.family);
		describe_family(0, request->nlmsg_seq, "another", 99);
		return 0;
	}
	if (request->nlmsg_type != kernel.family)
		return -ENOENT;
	if (((const struct genlmsghdr *)mnl_nlmsg_get_payload(request))->cmd == HOOK_CMD_LOAD)
		return take_chunk(request);
	if (((const struct genlmsghdr *)mnl_nlmsg_get_payload(request))->cmd == HOOK_CMD_COMMIT)
		return -ESTALE;
	reply = message_start(kernel.family, request->nlmsg_seq);
	mnl_attr_put_u32(reply, HOOK_ATTR_FEATURES, 1 << HOOK_FEATURE_QP | 1 << HOOK_FEATURE_CM);
	mnl_attr_put_u64(reply, HOOK_ATTR_CALLS, 1234);
	mnl_attr_put_u64(reply, HOOK_ATTR_REPORTED, 100);
	message_send(0, reply);
	return 0;
}

struct mnl_socket *mnl_socket_open2(int bus, int flags)
{
	struct mnl_socket *socket = &kernel.sockets[kernel.opened++];
	int fds[2];

	assert_return_code(socketpair(AF_UNIX, SOCK_DGRAM | flags, 0, fds), errno);
	*socket = (struct mnl_socket){ fds[0], fds[1] };
	return socket;
}

int mnl_socket_close(struct mnl_socket *nl)
{
	return close(nl->ours) | close(nl->kernels);
}

int mnl_socket_bind(struct mnl_socket *nl, unsigned int groups, pid_t pid)
{
	return 0;
}

int mnl_socket_get_fd(const struct mnl_socket *nl)
{
	return nl->ours;
}

int mnl_socket_setsockopt(const struct mnl_socket *nl, int type, void *buf, socklen_t len)
{
	if (type == NETLINK_ADD_MEMBERSHIP)
		kernel.joined = *(unsigned int *)buf;
	return 0;
}

ssize_t mnl_socket_sendto(const struct mnl_socket *nl, const void *req, size_t siz)
{
	const struct nlmsghdr *request = req;
	int error = serve(request);
	struct nlmsghdr *ack = message_start(NLMSG_ERROR, request->nlmsg_seq);

	*(int *)mnl_nlmsg_get_payload(ack) = error;
	message_send(0, ack);
	return siz;
}

/* NOLINTNEXTLINE(misc-use-internal-linkage): the linker calls it */
ssize_t __wrap_recvfrom(int fd, void *bytes, size_t size, int flags, void *from, void *from_size);
ssize_t __wrap_recvfrom(int fd, void *bytes, size_t size, int flags, void *from, void *from_size)
{
	if (fd != kernel.sockets[1].ours || !kernel.overrun)
		return recv(fd, bytes, size, flags);
	kernel.overrun = false;
	errno = ENOBUFS;
	return -1;
}

static void on_changed(void *userdata)
{
	seen.changes++;
}

static void on_event(void *userdata, struct event *event)
{
	if (event->type != EVENT_QP_READY)
		return;
	seen.reports++;
	seen.last = event->flow;
}

static int start(void **state)
{
	memset(&seen, 0, sizeof(seen));
	memset(&kernel, 0, sizeof(kernel));
	kernel.version = HOOK_VERSION;
	kernel.family = 30;
	context = (struct source_context){ .sink = on_event };
	return sd_event_new(&context.event) < 0 || kernel_hook_new(&context, on_changed, &hook) < 0;
}

static int stop(void **state)
{
	source_context_deinit(&context);
	sd_event_unref(context.event);
	return 0;
}

static void become(uint16_t family)
{
	kernel.family = family;
	describe_family(1, 0, HOOK_FAMILY, family ?: 30);
	assert_int_equal(sd_event_run(context.event, 0), 1);
}

static void test_a_module_that_is_there_at_the_start(void **state)
{
	struct kernel_hook_status status = kernel_hook_status(hook);

	assert_true(status.loaded && status.usable && status.cm && status.qp && !status.backoff);
	assert_int_equal(status.calls, 1234);
	assert_int_equal(kernel.joined, GROUP);
	assert_int_equal(seen.changes, 0);
}

static void test_the_module_goes_and_comes(void **state)
{
	kernel.family = 0;
	assert_int_equal(kernel_hook_publish(hook, SEGMENT_RULES, nullptr), 0);
	become(0);
	assert_false(kernel_hook_status(hook).loaded);
	become(31);
	assert_true(kernel_hook_status(hook).usable);
	become(32);
	become(32);
	assert_int_equal(seen.changes, 3);
}

static void test_a_lost_notification_is_made_up_for(void **state)
{
	kernel.family = 31;
	kernel.overrun = true;
	describe_family(1, 0, "another", 99);
	assert_int_equal(sd_event_run(context.event, 0), 1);
	assert_int_equal(seen.changes, 1);
}

static void test_a_module_of_another_version_loses_its_table_and_gets_none(void **state)
{
	struct kernel_hook_status status;

	kernel.version--;
	kernel.size = 1;
	kernel.joined = 0;
	become(31);
	assert_int_equal(kernel.loads, 1);
	assert_int_equal(kernel.size, 0);
	assert_int_equal(kernel.joined, 0);

	assert_int_equal(kernel_hook_publish(hook, SEGMENT_RULES, &(struct table_segment){}), 0);
	assert_int_equal(kernel.loads, 1);
	status = kernel_hook_status(hook);
	assert_true(status.loaded && status.outdated && !status.usable);

	kernel.version++;
	become(32);
	assert_false(kernel_hook_status(hook).outdated);
}

static void test_a_withdrawal_reaches_a_module_of_any_version(void **state)
{
	source_context_deinit(&context);
	kernel.opened = 0;
	assert_int_equal(kernel_hook_withdraw(), 0);
	assert_int_equal(kernel.loads, SEGMENT_COUNT);

	kernel.opened = kernel.loads = 0;
	kernel.version--;
	assert_int_equal(kernel_hook_withdraw(), 0);
	assert_int_equal(kernel.loads, 1);

	kernel.opened = kernel.loads = kernel.family = 0;
	assert_int_equal(kernel_hook_withdraw(), 0);
	assert_int_equal(kernel.loads, 0);
}

static void test_a_large_segment_arrives_whole(void **state)
{
	size_t size = table_segment_size(1000);
	_cleanup_free_ struct table_segment *segment = calloc(1, size);

	for (segment->count = 0; segment->count < 1000; segment->count++)
		segment->entries[segment->count].rule = segment->count;
	assert_int_equal(kernel_hook_publish(hook, SEGMENT_RULES, segment), 0);
	assert_int_equal(kernel.filled, size);
	assert_memory_equal(kernel.segment, segment, size);

	kernel.load_error = -ENOMEM;
	assert_int_equal(kernel_hook_publish(hook, SEGMENT_RULES, segment), -ENOMEM);
	assert_false(kernel_hook_status(hook).usable);
}

static void test_reports_and_the_gaps_between_them(void **state)
{
	struct hook_report reports[2] = { { REPORT_VERSION, .qpn = 1 },
					  { REPORT_VERSION, .qpn = 2 } };

	for (uint64_t total = 102; total <= 109; total += 7) {
		struct nlmsghdr *message = message_start(kernel.family, 0);

		mnl_attr_put(message, HOOK_ATTR_DATA, sizeof(reports), reports);
		mnl_attr_put_u64(message, HOOK_ATTR_REPORTED, total);
		message_send(1, message);
	}
	assert_int_equal(sd_event_run(context.event, 0), 1);
	assert_int_equal(seen.reports, 4);
	assert_int_equal(seen.last.qpn, 2);
	assert_int_equal(context.lost_events, 5);
}

int main(void)
{
#define TEST(function) cmocka_unit_test_setup_teardown(function, start, stop)
	const struct CMUnitTest tests[] = {
		TEST(test_a_module_that_is_there_at_the_start),
		TEST(test_the_module_goes_and_comes),
		TEST(test_a_lost_notification_is_made_up_for),
		TEST(test_a_module_of_another_version_loses_its_table_and_gets_none),
		TEST(test_a_withdrawal_reaches_a_module_of_any_version),
		TEST(test_a_large_segment_arrives_whole),
		TEST(test_reports_and_the_gaps_between_them),
	};

	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
