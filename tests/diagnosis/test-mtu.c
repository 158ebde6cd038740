// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Everything that looks like an MTU black hole and is none, in hundreds of seeded variations. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "tests/diagnosis/sim.h"

static constexpr unsigned int SEEDS = 400;
static constexpr unsigned int HOSTS = 6;
static constexpr uint32_t MTU_VERDICTS = 1U << VERDICT_MTU_BLACK_HOLE | 1U << VERDICT_MTU_MISMATCH;

static void set_traps(struct sim *sim)
{
	sim->queue_room = sim_pick(sim, 2) * (200 + sim_pick(sim, 6000));
	sim->pings_per_second = sim_pick(sim, 3) ? 0 : 5 + sim_pick(sim, 100);
	sim->congested = sim_pick(sim, 2);
	for (struct sim_host *host = sim->hosts; host < sim->hosts + HOSTS; host++) {
		host->behind_queue = sim_pick(sim, 2);
		host->filters_large_probes = !sim_pick(sim, 3);
		host->filters_pings = !sim_pick(sim, 8);
		host->replies_in_pieces = !sim_pick(sim, 6);
		host->loss_percent = sim_pick(sim, 3) ? 0 : 1 + sim_pick(sim, 40);
		host->process_gone = !sim_pick(sim, 8);
	}
}

static void start_flows(struct sim *sim)
{
	for (unsigned int i = 1 + sim_pick(sim, 12); i; i--)
		sim_connect(sim, &sim->hosts[sim_pick(sim, HOSTS)], false)->idle =
			!sim_pick(sim, 4);
}

static void test_no_trap_lowers_an_mtu(void **state)
{
	unsigned int first = sim_seed() * 1000, failed = 0;

	for (unsigned int run = 0; run < SEEDS; run++) {
		SEEDED_SIM(sim, "", first + run, HOSTS);

		sim->exact = sim_pick(sim, 2);
		for (unsigned int i = 0; i < HOSTS; i++) {
			sim->hosts[i].filters_udp = !sim_pick(sim, 3);
			sim->hosts[i].ignores_rdma = !sim_pick(sim, 6);
		}
		/*
		 * The peers may first be seen at a small link MTU, and before or after the traps.
		 */
		if (!sim_pick(sim, 4))
			sim_set_link(sim, true, MTU_CODE_1024);
		if (sim_pick(sim, 2))
			set_traps(sim);
		start_flows(sim);
		sim_run(sim, 3 * SECONDS);
		sim_set_link(sim, true, MTU_CODE_MAX);
		set_traps(sim);
		for (int wave = 0; wave < 3; wave++) {
			start_flows(sim);
			sim_run(sim, 8 * SECONDS);
			for (unsigned int i = 0; i < HOSTS; i++)
				sim->hosts[i].process_gone = false;
		}
		for (unsigned int i = 0; i < HOSTS; i++)
			if (sim->hosts[i].changes || sim->hosts[i].verdicts & MTU_VERDICTS)
				fail_msg("seed %u lowered host %u", first + run, i);
		for (size_t i = 0; i < sim->incident_count; i++)
			if (sim->incidents[i].cause == CAUSE_MTU &&
			    !sim->incidents[i].findings.mtu_by_udp)
				fail_msg("seed %u named the MTU", first + run);
		failed += sim->incident_count;
	}
	assert_true(failed > SEEDS / 4);
}

static void test_a_real_hole_is_healed_in_two_seconds(void **state)
{
	uint64_t worst_usec = 0;

	for (unsigned int run = 0, first = sim_seed() * 1000; run < SEEDS / 4; run++) {
		SEEDED_SIM(sim, "", first + run, HOSTS);
		mtu_code_t fits = MTU_CODE_1024 + sim_pick(sim, 2);
		uint64_t stalled_usec;

		sim_connect_all(sim, 1);
		sim_run(sim, sim_pick(sim, 10 * SECONDS));
		if (run % 2) {
			sim_connect(sim, sim->hosts, false);
			sim_run(sim, SECONDS + sim_pick(sim, 10 * SECONDS));
		}
		stalled_usec = sim->now_usec;
		sim->hosts->path_mtu = fits;
		sim_connect(sim, sim->hosts, false);
		sim_run(sim, 3 * SECONDS);
		assert_int_equal(sim_tuning(sim, sim->hosts).mtu, fits);
		worst_usec = MAX(worst_usec, sim->hosts->verdict_usec - stalled_usec);
	}
	printf("healed after %s at worst\n", format_usec(worst_usec).text);
	assert_in_range(worst_usec, 0, 2 * SECONDS);
}

/* The hole here drops only probes, so that nothing but the PSNs can tell. */
static void test_progress_outweighs_every_probe(void **state)
{
	for (int moving = 0; moving < 2; moving++) {
		SEEDED_SIM(sim, "", 1, HOSTS);
		struct sim_flow *other;

		sim->hosts->path_mtu = MTU_CODE_1024;
		sim_connect(sim, sim->hosts, false);
		other = sim_connect(sim, sim->hosts, false);
		other->small_messages = moving;
		sim_run(sim, 20 * SECONDS);
		assert_int_equal(sim->hosts->changes, !moving);
	}
}

static void test_an_idle_connection_and_one_resend_change_nothing(void **state)
{
	SEEDED_SIM(sim, "", 1, HOSTS);

	sim->hosts->path_mtu = MTU_CODE_1024;
	sim_connect(sim, sim->hosts, false)->idle = true;
	sim_run(sim, 2 * SECONDS);
	sim->rise[COUNTER_RESENDS] = 1;
	sim_run(sim, 20 * SECONDS);
	assert_int_equal(sim->hosts->changes, 0);
}

/* As after a start with the state file of a release that had been fooled by a filter. */
static void test_a_false_value_lapses(void **state)
{
	for (int filters_udp = 0; filters_udp < 2; filters_udp++) {
		SEEDED_SIM(sim, "", 1, HOSTS);
		struct peer *peer = peer_need(sim->diagnosis, sim->port, &sim->hosts->address);

		peer->learned.value[LEARNED_MTU] = MTU_CODE_1024;
		peer->learned.expires_usec[LEARNED_MTU] = sim->now_usec + USEC_PER_DAY;
		peer_publish(sim->diagnosis, peer);
		sim->hosts->filters_large_probes = true;
		sim->hosts->filters_udp = filters_udp;
		diagnosis_reconfigure(sim->diagnosis);
		assert_int_equal(sim_tuning(sim, sim->hosts).mtu, MTU_CODE_1024);
		sim_run(sim, filters_udp ? USEC_PER_DAY + SECONDS : SECONDS);
		assert_int_equal(sim_tuning(sim, sim->hosts).mtu, CODE_UNSET);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_no_trap_lowers_an_mtu),
		cmocka_unit_test(test_a_real_hole_is_healed_in_two_seconds),
		cmocka_unit_test(test_progress_outweighs_every_probe),
		cmocka_unit_test(test_an_idle_connection_and_one_resend_change_nothing),
		cmocka_unit_test(test_a_false_value_lapses),
	};

	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
