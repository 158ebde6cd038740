// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * The preload hook and the daemon's end of it, in one process and on a stand-in libibverbs. This
 * covers what soft-RoCE cannot: XRC, iWARP, and QPs addressed by LID.
 */
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>

#include "base/file.h"
#include "hooks/preload/real.h"
#include "sources/preload-hook.h"
#include "tests/table/table-builder.h"

#include <cmocka.h>

#define TO_RTR (IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_MIN_RNR_TIMER)
#define TO_RTS (IBV_QP_STATE | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY)
#define ASKED 14
#define INFINIBAND_PORT 2
#define DEVICE_INDEX 5
#define RELEASED_REPORT_SIZE 144

static struct ibv_device device = { .node_type = IBV_NODE_CA, .name = "rxe0" };
static struct ibv_context context = { .device = &device };
static __thread struct ibv_qp_attr given;
static int modify_error;

static char directory[32], rules_path[64];
static struct source_context sources;
static struct table_store store;
static struct event last_event;
static unsigned int reports;

static int fake_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask)
{
	given = *attr;
	return modify_error;
}

static int fake_destroy_qp(struct ibv_qp *qp)
{
	return 0;
}

static int fake_query_port(struct ibv_context *c, uint8_t port, struct ibv_port_attr *attr)
{
	attr->link_layer =
		port == INFINIBAND_PORT ? IBV_LINK_LAYER_INFINIBAND : IBV_LINK_LAYER_ETHERNET;
	return 0;
}

static int fake_device_index(struct ibv_device *d)
{
	return DEVICE_INDEX;
}

void *real_symbol(void **cache, const char *library, const char *name, const char *version)
{
	if (strcmp(name, "ibv_modify_qp") == 0)
		return fake_modify_qp;
	if (strcmp(name, "ibv_destroy_qp") == 0)
		return fake_destroy_qp;
	if (strcmp(name, "ibv_get_device_index") == 0)
		return fake_device_index;
	return strcmp(name, "ibv_query_port") == 0 ? fake_query_port : nullptr;
}

static void on_event(void *userdata, struct event *event)
{
	assert_int_equal(event->flow.untrusted, getuid() != 0);
	last_event = *event;
	reports++;
}

static unsigned int take_reports(void)
{
	reports = 0;
	/* The daemon's end pauses between its readings. */
	while (sd_event_run(sources.event, 25 * USEC_PER_MSEC) > 0)
		;
	return reports;
}

static void publish(void)
{
	for (unsigned int i = 0; i < SEGMENT_COUNT; i++)
		if (store.dirty[i])
			assert_int_equal(
				preload_hook_publish(directory, i, table_store_seal(&store, i)), 0);
}

static void publish_timeout(time_exponent_t timeout)
{
	store_defaults(&store, TUNING(.ack_timeout = timeout), TRAITS_RXE, 0);
	publish();
}

static int start(void **state)
{
	snprintf(directory, sizeof(directory), "/tmp/test-preload.XXXXXX");
	if (!mkdtemp(directory) || setenv("RDMATUNE_RUNTIME_DIR", directory, true) < 0 ||
	    sd_event_new(&sources.event) < 0 || preload_hook_listen(&sources, directory) < 0)
		return -1;
	snprintf(rules_path, sizeof(rules_path), "%s/table.0", directory);
	sources.sink = on_event;
	device.transport_type = IBV_TRANSPORT_IB;
	modify_error = 0;
	publish_timeout(20);
	return 0;
}

static int stop(void **state)
{
	for (unsigned int i = 0; i < SEGMENT_COUNT; i++)
		(void)preload_hook_publish(directory, i, nullptr);
	source_context_deinit(&sources);
	table_store_deinit(&store);
	sources.event = sd_event_unref(sources.event);
	return rmdir(directory);
}

/* Takes a new QP to RTS. Returns the timeout that the library got, or 0 if the program is hurt. */
static int connect_by(enum ibv_qp_type type, struct ibv_ah_attr ah)
{
	struct ibv_qp qp = { .context = &context, .qp_num = 17, .qp_type = type };
	struct ibv_qp_attr rtr = { .qp_state = IBV_QPS_RTR,
				   .path_mtu = IBV_MTU_4096,
				   .ah_attr = ah };
	struct ibv_qp_attr rts = {
		.qp_state = IBV_QPS_RTS, .path_mtu = IBV_MTU_256, .timeout = ASKED, .retry_cnt = 6
	};
	int r;

	errno = EDOM;
	r = ibv_modify_qp(&qp, &rtr, TO_RTR) | ibv_modify_qp(&qp, &rts, TO_RTS) |
	    ibv_destroy_qp(&qp);
	return r == modify_error && errno == EDOM && rts.timeout == ASKED ? given.timeout : 0;
}

static int connect_roce(enum ibv_qp_type type)
{
	struct ibv_ah_attr ah = { .is_global = true,
				  .port_num = 1,
				  .grh = { .sgid_index = 3, .traffic_class = 96 } };

	memcpy(ah.grh.dgid.raw, address_from("192.0.2.2").bytes, sizeof(ah.grh.dgid.raw));
	return connect_by(type, ah);
}

static void test_a_qp_is_tuned_and_reported(void **state)
{
	assert_int_equal(connect_roce(IBV_QPT_RC), 20);
	assert_int_equal(take_reports(), 1);
	assert_int_equal(last_event.type, EVENT_QP_READY);
	assert_int_equal(last_event.flow.pid, getpid());
	assert_int_equal(last_event.flow.qpn, 17);
	assert_int_equal(last_event.flow.traffic_class, 96);
	assert_int_equal(last_event.flow.asked.timeout, ASKED);
	assert_int_equal(last_event.flow.applied.timeout, 20);
	assert_int_equal(last_event.flow.applied.mtu, IBV_MTU_4096);
	assert_int_equal(last_event.port_id.device_index, DEVICE_INDEX);
	assert_string_equal(last_event.flow.comm, getuid() ? "" : "test-preload");

	modify_error = EINVAL;
	assert_int_not_equal(connect_roce(IBV_QPT_RC), 0);
	assert_int_equal(take_reports(), 1);
	assert_int_equal(last_event.type, EVENT_QP_REFUSED);
	assert_int_equal(last_event.flow.error, EINVAL);
	assert_int_equal(last_event.flow.gid_index, 3);
	assert_memory_equal(&last_event.flow.peer, address_from("192.0.2.2").bytes, 16);
}

static void test_only_rc_and_xrc_are_touched(void **state)
{
	assert_int_equal(connect_roce(IBV_QPT_XRC_SEND), 20);
	assert_int_equal(take_reports(), 1);
	connect_roce(IBV_QPT_XRC_RECV);
	assert_int_equal(take_reports(), 1);
	assert_int_equal(last_event.flow.applied.timeout, CODE_UNSET); /* as of RTR */

	assert_int_equal(connect_roce(IBV_QPT_UC), ASKED);
	assert_int_equal(connect_roce(IBV_QPT_UD), ASKED);
	assert_int_equal(connect_roce(IBV_QPT_DRIVER), ASKED);
	device.transport_type = IBV_TRANSPORT_IWARP;
	assert_int_equal(connect_roce(IBV_QPT_RC), ASKED);
	assert_int_equal(take_reports(), 0);
}

static void test_a_known_lid_gets_its_guid_rule(void **state)
{
	struct table_entry rules[] = {
		{ .tuning = TUNING_UNSET },
		{ { address_from("::2:c903:0:1"), .kind = KIND_RULE_GUID, .prefix = 128 },
		  .tuning = TUNING(.ack_timeout = 22) },
	};
	struct table_key lid = table_lid_key(table_device_id("rxe0"), INFINIBAND_PORT, 7);

	store_rules(&store, rules, ARRAY_SIZE(rules), 0);
	store_entry(&store, (struct table_entry){ lid, .alias = address_from("fe80::2:c903:0:1") });
	publish();
	for (uint16_t dlid = 7; dlid <= 8; dlid++) {
		struct ibv_ah_attr ah = { .dlid = dlid, .port_num = INFINIBAND_PORT };

		assert_int_equal(connect_by(IBV_QPT_RC, ah), dlid == 7 ? 22 : ASKED);
		assert_int_equal(take_reports(), 1);
		assert_int_equal(last_event.flow.lid, dlid);
		assert_false(last_event.flow.cm || last_event.flow.passive);
	}
}

static void test_the_next_connect_follows_each_change(void **state)
{
	for (int i = 0; i < 300; i++) {
		publish_timeout(15 + i % 16);
		assert_int_equal(connect_roce(IBV_QPT_RC), 15 + i % 16);
	}
	/* By now the hook trusts the folder's time stamp. */
	usleep(2100 * USEC_PER_MSEC);
	assert_int_equal(connect_roce(IBV_QPT_RC), 15 + 299 % 16);
	publish_timeout(21);
	assert_int_equal(connect_roce(IBV_QPT_RC), 21);
	assert_int_equal(preload_hook_publish(directory, SEGMENT_RULES, nullptr), 0);
	assert_int_equal(connect_roce(IBV_QPT_RC), ASKED);
}

static int connect_with_rules(const void *bytes, size_t size)
{
	assert_int_equal(file_replace(rules_path, bytes, size, 0644, false), 0);
	return connect_roce(IBV_QPT_RC);
}

static void test_a_damaged_table_changes_nothing(void **state)
{
	uint8_t *bytes = (uint8_t *)store.segments[SEGMENT_RULES];
	size_t size = table_segment_size(1);

	for (size_t i = 0; i < size; i++) {
		assert_int_equal(connect_with_rules(bytes, i), ASKED);
		bytes[i] ^= 1;
		assert_int_equal(connect_with_rules(bytes, size), ASKED);
		bytes[i] ^= 1;
	}
	assert_int_equal(unlink(rules_path) | mkfifo(rules_path, 0644), 0);
	assert_int_equal(connect_roce(IBV_QPT_RC), ASKED);
	assert_int_equal(connect_with_rules(bytes, size), 20);

	store.segments[SEGMENT_PORTS]->version++;
	assert_int_equal(
		preload_hook_publish(directory, SEGMENT_PORTS, store.segments[SEGMENT_PORTS]), 0);
	assert_int_equal(connect_roce(IBV_QPT_RC), ASKED);
	assert_int_equal(setenv("RDMATUNE_RUNTIME_DIR", "/nonexistent", true), 0);
	assert_int_equal(connect_roce(IBV_QPT_RC), ASKED);
}

static pthread_barrier_t all_started;

static void *keep_connecting(void *finish)
{
	/* A fork while a thread is starting could leave the child a sanitizer's lock. */
	pthread_barrier_wait(&all_started);
	while (!__atomic_load_n((bool *)finish, __ATOMIC_RELAXED))
		if (connect_roce(IBV_QPT_RC) < 20)
			return finish;
	return nullptr;
}

/* Nothing reads the reports here, so this also shows that a full queue holds nobody up. */
static void test_threads_forks_and_closed_descriptors(void **state)
{
	pthread_t threads[3];
	bool finish = false;
	void *failed;

	assert_int_equal(pthread_barrier_init(&all_started, nullptr, ARRAY_SIZE(threads) + 1), 0);
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		assert_int_equal(pthread_create(&threads[i], nullptr, keep_connecting, &finish), 0);
	pthread_barrier_wait(&all_started);
	for (int i = 0, status; i < 30; i++) {
		pid_t child;

		publish_timeout(20 + i % 8);
		child = fork();
		if (child == 0) {
			alarm(60);
			closefrom(0);
			_exit(connect_roce(IBV_QPT_RC));
		}
		assert_int_equal(waitpid(child, &status, 0), child);
		assert_int_equal(status, W_EXITCODE(20 + i % 8, 0));
	}
	__atomic_store_n(&finish, true, __ATOMIC_RELAXED);
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++) {
		assert_int_equal(pthread_join(threads[i], &failed), 0);
		assert_null(failed);
	}
}

static void test_a_descriptor_that_the_program_took_over_is_left_alone(void **state)
{
	int ends[2], ours = -1;
	struct sockaddr_un peer = {};
	char byte;

	assert_int_equal(connect_roce(IBV_QPT_RC), 20);
	for (int fd = 0; fd < 64; fd++)
		if (getpeername(fd, (void *)&peer, &(socklen_t){ sizeof(peer) }) == 0 &&
		    strstr(peer.sun_path, directory))
			ours = fd;
	assert_return_code(socketpair(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK, 0, ends), errno);
	if (ours < 0 || dup2(ends[0], ours) < 0)
		abort();

	assert_int_equal(connect_roce(IBV_QPT_RC), 20);
	assert_int_equal(take_reports(), 2);
	assert_int_equal(read(ends[1], &byte, 1), -1);
	assert_int_equal(close(ours) | close(ends[0]) | close(ends[1]), 0);
}

static void test_a_daemon_that_comes_back_gets_the_next_report(void **state)
{
	source_context_deinit(&sources);
	sleep(2); /* until the folder's time stamp is trusted */
	assert_int_equal(connect_roce(IBV_QPT_RC), 20);
	assert_int_equal(connect_roce(IBV_QPT_RC), 20);
	assert_int_equal(preload_hook_listen(&sources, directory), 0);
	assert_int_equal(connect_roce(IBV_QPT_RC), 20);
	assert_int_equal(take_reports(), 1);
}

static unsigned int deliver(const void *bytes, size_t size)
{
	_cleanup_(closep) int fd = socket(AF_UNIX, SOCK_DGRAM, 0);
	struct sockaddr_un address = { AF_UNIX };

	if (fd < 0)
		abort();
	snprintf(address.sun_path, sizeof(address.sun_path), "%s/reports", directory);
	assert_int_equal(sendto(fd, bytes, size, 0, (void *)&address, sizeof(address)), size);
	return take_reports();
}

static void test_a_report_is_not_taken_on_trust(void **state)
{
	struct hook_report forged[2];

	memset(forged, '\x1b', sizeof(forged));
	assert_int_equal(deliver(forged, sizeof(*forged)), 0);
	forged->version = REPORT_VERSION;
	assert_int_equal(deliver(forged, 0), 0);
	assert_int_equal(deliver(forged, sizeof(*forged) - 1), 0);
	assert_int_equal(deliver(forged, sizeof(forged)), 0);

	forged->flags = REPORT_KERNEL_CLIENT;
	assert_int_equal(deliver(forged, sizeof(*forged)), 1);
	assert_int_equal(last_event.flow.pid, getpid());
	assert_int_equal(last_event.flow.asked.retry_count, CODE_UNSET);
	assert_int_equal(last_event.flow.applied.mtu, CODE_UNSET);
	assert_string_equal(last_event.flow.comm, getuid() ? "" : "???????????????");
}

/* A long job keeps the hook that it started with. */
static void test_a_report_of_another_version_is_dropped(void **state)
{
	uint16_t words[MAX(RELEASED_REPORT_SIZE, sizeof(struct hook_report))] = { 1 };

	assert_int_equal(deliver(words, RELEASED_REPORT_SIZE), 0);
	assert_int_equal(deliver(words, sizeof(struct hook_report)), 0);
	words[0] = REPORT_VERSION + 1;
	assert_int_equal(deliver(words, sizeof(struct hook_report)), 0);
	words[0] = REPORT_VERSION;
	assert_int_equal(deliver(words, sizeof(struct hook_report)), 1);
}

int main(void)
{
#define TEST(function) cmocka_unit_test_setup_teardown(function, start, stop)
	const struct CMUnitTest tests[] = {
		TEST(test_a_qp_is_tuned_and_reported),
		TEST(test_only_rc_and_xrc_are_touched),
		TEST(test_a_known_lid_gets_its_guid_rule),
		TEST(test_the_next_connect_follows_each_change),
		TEST(test_a_damaged_table_changes_nothing),
		TEST(test_threads_forks_and_closed_descriptors),
		TEST(test_a_descriptor_that_the_program_took_over_is_left_alone),
		TEST(test_a_daemon_that_comes_back_gets_the_next_report),
		TEST(test_a_report_is_not_taken_on_trust),
		TEST(test_a_report_of_another_version_is_dropped),
	};

	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
