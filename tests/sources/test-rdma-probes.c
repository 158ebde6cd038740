// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * The life of RDMA probes when adapters fail, hang or go, which no guest can stage. The workers and
 * the loop are real. This file takes the place of the QPs, the next hops and the devices.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/eventfd.h>

#include "sources/loop.h"
#include "sources/probe-qps.h"
#include "sources/queries.h"
#include "sources/rdma-probes.h"

/* A peer's first byte says how it behaves. */
enum peer_kind : uint8_t {
	LIVE = 1,
	SILENT,
	NO_NEIGHBOUR,
	BREAKS_THE_QP,
	PEER_KINDS
};

struct probe_qps {
	int fd;
	atomic_int handles;
	bool broken;
	unsigned int answer_count;
	uint64_t answers[64];
};

struct fake_ah {
	struct ibv_ah ah;
	struct probe_qps *qps;
	enum peer_kind peer;
};

struct next_hop_task {
	struct next_hop_task *prev, *next;
	neighbour_fn callback;
	void *userdata;
	bool valid;
};

static constexpr uint32_t HUNG_DEVICE = 7;
static constexpr uint32_t FORBIDDEN_DEVICE = 8;

static struct source_context context;
static struct source source = { .context = &context };
static struct probe_table table;
static struct rdma_probes *probes;
static struct next_hop_task *tasks;
static sem_t firmware;
static atomic_int opened, closed;
static unsigned int submitted, ended, results[PROBE_HELD + 1], sent[PEER_KINDS];
static bool has_ended[20'000];

const struct port_info *devices_port(const struct devices *devices, struct port_id id)
{
	static const struct port_info port = { .active = true };

	return &port;
}

struct device *devices_find(const struct devices *devices, uint32_t index)
{
	static struct device device;

	return &device;
}

int next_hops_start(struct next_hops *next_hops, enum neighbour_task what, uint32_t ifindex,
		    const struct address *address, neighbour_fn callback, void *userdata)
{
	struct next_hop_task *task = malloc(sizeof(*task));

	*task = (struct next_hop_task){ .callback = callback,
					.userdata = userdata,
					.valid = address->bytes[0] != NO_NEIGHBOUR };
	DL_APPEND(tasks, task);
	return 0;
}

static void finish_tasks(int error)
{
	while (tasks) {
		_cleanup_free_ struct next_hop_task *task = tasks;

		DL_DELETE(tasks, task);
		task->callback(task->userdata,
			       &(struct neighbour_report){ error, .valid = task->valid });
	}
}

int probe_qps_open(struct port_id port, enum driver driver, struct probe_qps **ret)
{
	opened++;
	if (port.device_index == HUNG_DEVICE)
		sem_wait(&firmware);
	if (port.device_index == FORBIDDEN_DEVICE) {
		closed++;
		return -EPERM;
	}
	*ret = calloc(1, sizeof(**ret));
	(*ret)->fd = eventfd(0, EFD_NONBLOCK);
	return 0;
}

void probe_qps_close(struct probe_qps *qps)
{
	if (qps->handles != 0)
		abort();
	close(qps->fd);
	free(qps);
	closed++;
}

int probe_qps_create_ah(const struct probe_qps *qps, const struct probe_destination *destination,
			struct ibv_ah **ret)
{
	struct fake_ah *ah = malloc(sizeof(*ah));

	*ah = (struct fake_ah){ .qps = (struct probe_qps *)qps,
				.peer = destination->peer.bytes[0] };
	/* The kernel would wait a second here, and hold up live peers. */
	if (ah->peer == NO_NEIGHBOUR)
		abort();
	ah->qps->handles++;
	*ret = &ah->ah;
	return 0;
}

int ibv_destroy_ah(struct ibv_ah *ah)
{
	((struct fake_ah *)ah)->qps->handles--;
	free(ah);
	return 0;
}

uint8_t probe_flow_of_path(enum driver driver, uint8_t path)
{
	return path / 2;
}

unsigned int probe_qps_index(const struct probe_qps *qps, uint8_t path)
{
	return 0;
}

uint16_t probe_qps_source_port(const struct probe_qps *qps, uint8_t path)
{
	return path;
}

int probe_qps_fd(const struct probe_qps *qps)
{
	return qps->fd;
}

int probe_qps_send(struct probe_qps *qps, uint8_t path, struct ibv_ah *ah, uint64_t cookie)
{
	enum peer_kind peer = ((struct fake_ah *)ah)->peer;

	sent[peer]++;
	qps->broken |= peer == BREAKS_THE_QP;
	if (peer == LIVE) {
		if (qps->answer_count >= probe_qp_depth(0))
			abort();
		qps->answers[qps->answer_count++] = cookie;
	}
	return eventfd_write(qps->fd, 1);
}

int probe_qps_receive(struct probe_qps *qps, void (*callback)(void *userdata, uint64_t cookie),
		      void *userdata)
{
	(void)eventfd_read(qps->fd, &(eventfd_t){});
	while (qps->answer_count)
		callback(userdata, qps->answers[--qps->answer_count]);
	return qps->broken ? -EIO : 0;
}

static void on_event(void *userdata, struct event *event)
{
	assert_false(has_ended[event->probe.token]);
	has_ended[event->probe.token] = true;
	results[event->probe.result]++;
	ended++;
}

static int submit(uint32_t device, enum peer_kind kind, uint8_t peer, uint8_t path)
{
	struct probe probe = { { { kind, peer } },
			       .token = submitted,
			       .port = { device, 1 },
			       .kind = PROBE_RDMA,
			       .path = path };
	int r = rdma_probes_submit(probes, &probe, &(struct egress){ .next_hop = probe.peer });

	submitted += r >= 0;
	return r;
}

static void ping_answered(enum peer_kind kind, uint8_t peer)
{
	probe_guard_answered(&table.guard, &(struct address){}, &(struct address){ { kind, peer } },
			     PROOF_IP, now_usec());
}

static void turn(uint64_t wait_usec)
{
	finish_tasks(0);
	assert_true(sd_event_run(context.event, wait_usec) >= 0);
}

static void run_until_ended(unsigned int count)
{
	while (ended < count)
		turn(USEC_PER_MSEC);
}

static int set_up(void **state)
{
	struct pacer_settings wide = PACER_DEFAULTS;

	submitted = ended = 0;
	opened = closed = 0;
	memset(results, 0, sizeof(results));
	memset(sent, 0, sizeof(sent));
	memset(has_ended, 0, sizeof(has_ended));
	context = (struct source_context){ .sink = on_event };
	assert_int_equal(sem_init(&firmware, 0, 0), 0);
	assert_int_equal(sd_event_new(&context.event), 0);
	assert_int_equal(queries_new(context.event, &context.queries), 0);
	table = (struct probe_table){ &source, queries_pacer(context.queries) };
	wide.window = wide.window_max = 1024;
	wide.timeout_usec = 10 * USEC_PER_MSEC;
	pacer_configure(table.pacer, &wide);
	return rdma_probes_new(&table, nullptr, &probes);
}

static int tear_down(void **state)
{
	probe_table_deinit(&table);
	finish_tasks(-ECANCELED);
	rdma_probes_free(probes);
	queries_free(context.queries);
	sd_event_unref(context.event);
	for (unsigned int i = 0; i < 30'000 && closed < opened; i++)
		usleep(1000);
	return closed == opened ? 0 : -1;
}

static void test_no_caller_gets_round_the_guard(void **state)
{
	ping_answered(SILENT, 1);
	for (uint8_t path = 0; path < PROBE_PATHS_MAX; path++)
		for (uint32_t device = 0; device < 2; device++) {
			submit(device, SILENT, 0, path);
			submit(device, SILENT, 1, path);
		}
	run_until_ended(submitted);
	assert_in_range(sent[SILENT], 2, 1 + PROBE_GUARD_BURST);
	assert_int_equal(results[PROBE_LOST], sent[SILENT]);
	assert_int_equal(results[PROBE_HELD], submitted - sent[SILENT]);
}

static void test_a_wide_window_does_not_overrun_a_qp(void **state)
{
	for (unsigned int peer = 0; peer < 250; peer++)
		submit(0, peer % 10 ? LIVE : NO_NEIGHBOUR, peer, 0);
	run_until_ended(submitted);
	assert_int_equal(results[PROBE_ANSWERED], 225);
	assert_int_equal(results[PROBE_LOST], 25);
}

static void test_a_hung_adapter_holds_up_no_other_and_its_probes_end(void **state)
{
	submit(HUNG_DEVICE, LIVE, 0, 0);
	submit(0, LIVE, 1, 0);
	run_until_ended(2);
	assert_true(results[PROBE_ANSWERED] == 1 && results[PROBE_VOID] == 1);
	sem_post(&firmware);
	submit(HUNG_DEVICE, LIVE, 0, 0);
	run_until_ended(3);
	assert_int_equal(results[PROBE_ANSWERED], 2);
}

static void test_a_broken_qp_says_nothing_of_the_peer_and_is_replaced(void **state)
{
	submit(0, BREAKS_THE_QP, 0, 0);
	run_until_ended(1);
	submit(0, LIVE, 0, 0);
	run_until_ended(2);
	assert_true(results[PROBE_VOID] == 1 && results[PROBE_ANSWERED] == 1 && opened == 2);
}

static void test_a_port_that_cannot_probe_is_not_tried_for_each_probe(void **state)
{
	submit(FORBIDDEN_DEVICE, LIVE, 0, 0);
	run_until_ended(1);
	assert_int_equal(results[PROBE_VOID], 1);
	assert_int_equal(submit(FORBIDDEN_DEVICE, LIVE, 0, 0), -EPERM);
	assert_int_equal(rdma_probes_error(probes), -EPERM);
	assert_int_equal(opened, 1);
}

static void churn(unsigned int steps)
{
	for (unsigned int i = 0; i < steps; i++) {
		enum peer_kind kind = random() % 200 ? LIVE + random() % 3 : BREAKS_THE_QP;
		uint8_t peer = random() % 8;

		ping_answered(kind, peer);
		submit(random() % 3, kind, peer, random() % 4);
		if (random() % 300 == 0)
			rdma_probes_remove_port(probes, (struct port_id){ random() % 3, 1 });
		if (random() % 2)
			turn(random() % 8 ? 0 : 200);
	}
}

/* It leaves the second half under way, so that the tear-down meets probes in every state. */
static void test_each_probe_ends_once_under_churn(void **state)
{
	srandom(1); /* NOLINT(cert-msc32-c,cert-msc51-cpp,bugprone-random-generator-seed) */
	churn(5000);
	run_until_ended(submitted);
	assert_true(results[PROBE_ANSWERED] && results[PROBE_LOST] && results[PROBE_VOID]);
	assert_null(table.pending);
	churn(5000);
}

#define TEST(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(test_no_caller_gets_round_the_guard),
		TEST(test_a_wide_window_does_not_overrun_a_qp),
		TEST(test_a_hung_adapter_holds_up_no_other_and_its_probes_end),
		TEST(test_a_broken_qp_says_nothing_of_the_peer_and_is_replaced),
		TEST(test_a_port_that_cannot_probe_is_not_tried_for_each_probe),
		TEST(test_each_probe_ends_once_under_churn),
	};

	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
