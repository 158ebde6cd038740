// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * A plan asks three questions in turn, and a round that loses nothing takes one round trip.
 *
 * Is the peer there? CHECK sends a ping. If that is lost, CONFIRM sends more, with a UDP datagram
 * in case pings are filtered and an RDMA probe in case all ICMP is. A silent peer gets only FOLLOW.
 * This question comes first because its answer is what allows a burst of RDMA probes. A peer that
 * answers only UDP counts as silent, unless RDMA with it is known to work where pings do not.
 *
 * Does RDMA pass? A light check tries ONE_PATH. PATHS tries every source port, and then those again
 * that were lost, until they answer or chance cannot explain it. If a whole round is lost, ALIVE
 * asks whether IP still passes, and CONTROL tries another traffic class beside this one.
 *
 * Which sizes pass? RDMA probes cannot be large, so SIZES uses IP. Two things look like a black
 * hole and are none. A full queue or a rate limit in bytes drops a large packet and admits a small
 * one. So large pings alternate with pings of MTU 1024, and meet the same queue and the same limit.
 * In the second round all the large ones go first: a queue that then admits all the others, which
 * have more bytes than one large ping, would have admitted that. A firewall may drop large pings.
 * So large UDP datagrams must be lost too, while smaller ones are answered.
 */
#include "diagnosis/probe-plan.h"

#include <assert.h>

#include "base/util.h"

/* With the two of the check, nine pings: a path that loses half is called silent once in 500. */
static constexpr unsigned int CONFIRM_PINGS = 7;
static constexpr unsigned int CONFIRM_ROUNDS_LOSSY = 4;
/* The most RDMA probes that one answer allows. */
static constexpr unsigned int BURST = 16;
/* So many probes tell a loss of 5% from none, nineteen times in twenty. */
static constexpr unsigned int THOROUGH_PROBES = 64;
static constexpr unsigned int LOSS_RATE_PROBES = 48;
/*
 * Where a third is lost at random, so many repeats are all lost once in 500,000 times. Where more
 * may be lost, it takes twice as many.
 */
static constexpr unsigned int BAD_PATH_REPEATS = 12;
/*
 * A black hole needs 24 large pings lost while 22 of the 24 between them pass. Random loss does
 * that about once in 10^12 times, at the rate that suits it best.
 */
static constexpr unsigned int SIZE_PINGS = 8;
static constexpr unsigned int SIZE_ROUNDS = 3;
static constexpr unsigned int SIZE_CONTROLS_LOST_MAX = 2;
/* Four packets of MTU 1024 have more bytes than one of 4096. */
static constexpr unsigned int UDP_CONTROLS_ALONE = 4;
static constexpr unsigned int UDP_CONTROLS = 2;
/* A light check leaves these answers to UDP for a deep one, which needs them. */
static constexpr unsigned int UDP_RESERVE = 5;
/* A fault that comes and goes could keep a plan going round for ever. */
static constexpr unsigned int ROUNDS_MAX = 24;

static void add(struct probe_plan *plan, unsigned int count, struct planned_probe probe)
{
	assert(plan->count + count <= ROUND_PROBES_MAX);
	probe.result = PROBE_VOID;
	while (count--)
		plan->round[plan->count++] = probe;
}

static void add_ip(struct probe_plan *plan, unsigned int count, enum probe_kind kind,
		   mtu_code_t size)
{
	add(plan, count, (struct planned_probe){ kind, size, plan->brief.traffic_class });
}

static void add_rdma(struct probe_plan *plan, uint8_t traffic_class, unsigned int path)
{
	add(plan, 1,
	    (struct planned_probe){ PROBE_RDMA, PROBE_SMALL, traffic_class,
				    path % plan->brief.paths });
}

/* In class 0, since it is to show only that the peer is there. */
static void add_udp(struct probe_plan *plan, unsigned int reserve)
{
	if (!plan->brief.infiniband && plan->brief.udp_answers > reserve)
		add(plan, 1, (struct planned_probe){ PROBE_UDP });
}

static bool is_answered(const struct planned_probe *probe)
{
	return probe->result == PROBE_ANSWERED || probe->result == PROBE_FRAGMENTED;
}

static void tally(struct probe_count *count, const struct planned_probe *probe)
{
	count->answered += is_answered(probe);
	count->sent += is_answered(probe) || probe->result == PROBE_LOST;
}

static unsigned int lost(struct probe_count count)
{
	return count.sent - count.answered;
}

static constexpr int ANY = -1;

static struct probe_count in_round(const struct probe_plan *plan, enum probe_kind kind, int size,
				   int traffic_class)
{
	struct probe_count count = {};

	for (const struct planned_probe *p = plan->round; p < plan->round + plan->count; p++)
		if (p->kind == kind && (size == ANY || p->size == size) &&
		    (traffic_class == ANY || p->traffic_class == traffic_class))
			tally(&count, p);
	return count;
}

static struct probe_count whole_round(const struct probe_plan *plan)
{
	struct probe_count count = {};

	for (const struct planned_probe *p = plan->round; p < plan->round + plan->count; p++)
		if (p->kind <= PROBE_RDMA)
			tally(&count, p);
	return count;
}

/* The RDMA probes since the last change in what the path does. */
struct path_summary {
	struct probe_count live; /* on paths that have answered */
	unsigned int untested, dead;
	unsigned int repeats; /* on dead paths, beyond the first on each */
	bool each_repeated;
};

static struct path_summary summarise_paths(const struct probe_plan *plan)
{
	struct path_summary sum = { .each_repeated = true };

	for (unsigned int path = 0; path < plan->brief.paths; path++) {
		struct probe_count count = plan->by_path[path];

		if (!count.sent) {
			sum.untested++;
		} else if (!count.answered) {
			sum.dead++;
			sum.repeats += count.sent - 1;
			sum.each_repeated &= count.sent > 1;
		} else {
			sum.live.sent += count.sent;
			sum.live.answered += count.answered;
		}
	}
	return sum;
}

static void plan_follow(struct probe_plan *plan)
{
	add(plan, 1, (struct planned_probe){ PROBE_PING });
	if (plan->brief.filters_pings || plan->brief.resolve)
		add_udp(plan, 0);
	if (plan->brief.filters_pings && !plan->brief.ignores_rdma)
		add_rdma(plan, 0, plan->brief.lost_path);
	if (plan->brief.resolve)
		add_ip(plan, 1, PROBE_ROUTE, PROBE_SMALL);
}

static bool checks_sizes(const struct probe_brief *brief)
{
	return brief->link_mtu && (brief->depth == DEPTH_CHECK || brief->sizes_on_doubt);
}

static bool pings_show_sizes(const struct probe_brief *brief)
{
	return !brief->filters_pings && !brief->filters_large;
}

static void plan_check(struct probe_plan *plan)
{
	const struct probe_brief *brief = &plan->brief;

	if (brief->filters_pings)
		add_udp(plan, brief->depth == DEPTH_CHECK ? UDP_RESERVE : 0);
	else
		add_ip(plan, 1, PROBE_PING, PROBE_SMALL);
	if (brief->depth >= DEPTH_DEEP)
		add_ip(plan, 1, PROBE_ROUTE, PROBE_SMALL);
	if (!checks_sizes(brief))
		return;
	if (pings_show_sizes(brief))
		add_ip(plan, 1, PROBE_PING, brief->small_mtu ?: brief->link_mtu);
	if (brief->small_mtu_proven) {
		add_ip(plan, pings_show_sizes(brief), PROBE_PING, brief->small_mtu + 1);
		add_ip(plan, 1, PROBE_UDP, brief->small_mtu + 1);
	}
}

static void plan_confirm(struct probe_plan *plan)
{
	unsigned int rdma = plan->brief.filters_pings ? 4 : 1;

	add_ip(plan, plan->crowded ? 0 : CONFIRM_PINGS - 2, PROBE_PING, PROBE_SMALL);
	add(plan, plan->crowded ? 1 : 2, (struct planned_probe){ PROBE_PING });
	add_udp(plan, 0);
	for (unsigned int i = 0; i < rdma && !plan->brief.ignores_rdma; i++)
		add_rdma(plan, 0, i);
	/* A neighbour entry that was read while the peer still answered may have changed since. */
	if (!plan->findings.has_route || plan->ip_answered || plan->findings.round_trip_usec)
		add_ip(plan, 1, PROBE_ROUTE, PROBE_SMALL);
}

/* Adds up to @most probes, going round those paths that are, or are not, still unanswered. */
static void add_paths(struct probe_plan *plan, unsigned int most, bool unanswered)
{
	unsigned int end = plan->count + most;

	for (unsigned int path = 0; plan->count < end && path < plan->brief.paths * BURST; path++)
		if (!plan->by_path[path % plan->brief.paths].answered == unanswered)
			add_rdma(plan, plan->brief.traffic_class, path);
}

static void plan_paths(struct probe_plan *plan)
{
	struct path_summary sum = summarise_paths(plan);

	if (sum.untested > 1 && sum.untested < plan->brief.paths) {
		for (unsigned int path = 0; path < plan->brief.paths && plan->count < BURST; path++)
			if (!plan->by_path[path].sent)
				add_rdma(plan, plan->brief.traffic_class, path);
	} else if (sum.untested || sum.dead) {
		/* Two good paths beside them show that it is not everything that is lost now. */
		add_paths(plan, 2, false);
		add_paths(plan, BURST - plan->count, true);
	} else {
		add_paths(plan, BURST, false);
	}
}

static void plan_control(struct probe_plan *plan)
{
	for (unsigned int i = 0; i < BURST; i++)
		add_rdma(plan, i % 2 ? plan->brief.other_class : plan->brief.traffic_class, i);
}

static unsigned int udp_controls(const struct probe_plan *plan)
{
	return plan->by_size[MTU_CODE_1024].answered ? UDP_CONTROLS : UDP_CONTROLS_ALONE;
}

static void plan_sizes(struct probe_plan *plan)
{
	const struct probe_brief *brief = &plan->brief;
	bool first = plan->step_rounds == 1;
	bool doubt = !first || plan->size_doubt;
	bool last = plan->step_rounds == SIZE_ROUNDS;
	bool pings = first ? pings_show_sizes(brief) : !brief->filters_pings;
	unsigned int run = plan->step_rounds == 2 ? SIZE_PINGS : 1;

	if (!brief->link_mtu) {
		add_ip(plan, SIZE_PINGS, PROBE_PING, PROBE_SMALL);
		return;
	}
	/* Pings that are filtered at the peer would still take up room on the way. */
	if (last && !plan->by_size[MTU_CODE_1024].answered)
		pings = false;
	for (unsigned int i = 0; pings && i < SIZE_PINGS; i += run) {
		add_ip(plan, run, PROBE_PING, brief->link_mtu);
		add_ip(plan, run, PROBE_PING, MTU_CODE_1024);
	}
	for (mtu_code_t size = brief->link_mtu - 1; pings && doubt && size > MTU_CODE_1024; size--)
		add_ip(plan, 3, PROBE_PING, size);
	if (first && (doubt || !pings))
		add_ip(plan, 1, PROBE_UDP, brief->link_mtu);
	else if (!first)
		add_ip(plan, last && !pings ? BURST : 3, PROBE_UDP, brief->link_mtu);
	if (last && brief->udp_answers >= udp_controls(plan))
		add_ip(plan, udp_controls(plan), PROBE_UDP, MTU_CODE_1024);
}

static void plan_round(struct probe_plan *plan)
{
	switch (plan->step) {
	case STEP_RESOLVE:
		add_ip(plan, 1, PROBE_RESOLVE, PROBE_SMALL);
		break;
	case STEP_FOLLOW:
		plan_follow(plan);
		break;
	case STEP_CHECK:
		plan_check(plan);
		break;
	case STEP_CONFIRM:
		plan_confirm(plan);
		break;
	case STEP_ONE_PATH:
		add_rdma(plan, plan->brief.traffic_class, plan->brief.lost_path);
		break;
	case STEP_PATHS:
		plan_paths(plan);
		break;
	case STEP_ALIVE:
		if (plan->brief.filters_pings)
			add_udp(plan, 0);
		else
			add(plan, 2, (struct planned_probe){ PROBE_PING });
		break;
	case STEP_CONTROL:
		plan_control(plan);
		break;
	case STEP_SIZES:
		plan_sizes(plan);
		break;
	case STEP_DONE:
		break;
	}
}

static enum plan_step conclude(struct probe_plan *plan, enum reachability reach)
{
	plan->findings.reach = reach;
	return STEP_DONE;
}

static enum plan_step give_up(struct probe_plan *plan)
{
	plan->findings.undecided = true;
	return conclude(plan, REACH_UNTESTED);
}

static bool goes_deep(const struct probe_plan *plan)
{
	return plan->brief.depth >= DEPTH_DEEP || plan->troubled || plan->size_doubt;
}

static enum plan_step go_to_sizes(struct probe_plan *plan, enum reachability reach)
{
	/* Without RDMA probes, pings are also what measures loss. */
	bool needed = plan->brief.link_mtu || reach == REACH_IP_ONLY;

	if (plan->brief.sizes_on_doubt && plan->findings.mtu && !plan->findings.mtu_limited &&
	    reach == REACH_RDMA)
		needed = false;
	plan->findings.reach = reach;
	return needed && goes_deep(plan) ? STEP_SIZES : STEP_DONE;
}

static bool only_udp_answers(const struct probe_plan *plan)
{
	return plan->ip_answered && !plan->ping_answered && !plan->brief.udp_is_enough;
}

static enum plan_step go_without_rdma(struct probe_plan *plan)
{
	if (only_udp_answers(plan))
		return conclude(plan, REACH_SILENT);
	return plan->ip_answered ? go_to_sizes(plan, REACH_IP_ONLY)
				 : conclude(plan, REACH_UNTESTED);
}

static enum plan_step go_to_rdma(struct probe_plan *plan)
{
	if (plan->brief.ignores_rdma)
		return go_without_rdma(plan);
	return goes_deep(plan) ? STEP_PATHS : STEP_ONE_PATH;
}

static enum plan_step judge_follow(struct probe_plan *plan)
{
	struct probe_count all = whole_round(plan);
	/* The answer to UDP allows the RDMA probe that was held back in this round. */
	bool held = plan->brief.filters_pings && !plan->brief.ignores_rdma &&
		    !in_round(plan, PROBE_RDMA, ANY, ANY).sent;

	if (!all.answered || (only_udp_answers(plan) && all.answered == 1 && !held)) {
		plan->findings.rdma = in_round(plan, PROBE_RDMA, ANY, ANY);
		return conclude(plan, all.sent ? REACH_SILENT : REACH_UNTESTED);
	}
	/* Was that an outage, or only heavy loss? */
	plan->brief.depth = DEPTH_DEEP;
	plan->brief.fault = REACH_UNTESTED;
	return STEP_CHECK;
}

static void judge_checked_sizes(struct probe_plan *plan)
{
	const struct probe_brief *brief = &plan->brief;
	mtu_code_t size = brief->small_mtu ?: brief->link_mtu;
	struct probe_count working = in_round(plan, PROBE_PING, size, ANY);

	plan->size_doubt = lost(working) || (brief->small_mtu && !brief->small_mtu_proven) ||
			   in_round(plan, PROBE_PING, size + 1, ANY).answered ||
			   in_round(plan, PROBE_UDP, size + 1, ANY).answered;
	if (!plan->size_doubt && (working.answered || brief->small_mtu)) {
		plan->findings.mtu = size;
		plan->findings.mtu_limited = brief->small_mtu;
	}
}

static enum plan_step judge_check(struct probe_plan *plan)
{
	struct probe_count small = in_round(plan, PROBE_PING, PROBE_SMALL, ANY);
	struct probe_count udp = in_round(plan, PROBE_UDP, PROBE_SMALL, ANY);

	if (checks_sizes(&plan->brief))
		judge_checked_sizes(plan);
	plan->troubled |= lost(small) || lost(udp);
	if (plan->troubled && !whole_round(plan).answered)
		return STEP_CONFIRM;
	return go_to_rdma(plan);
}

static enum plan_step judge_confirm(struct probe_plan *plan)
{
	struct probe_count all = whole_round(plan);

	if (all.answered) {
		/* Sizes cannot be judged by a check that was lost whole. */
		plan->size_doubt = false;
		if (!in_round(plan, PROBE_PING, ANY, ANY).answered)
			plan->brief.filters_pings = true;
		return go_to_rdma(plan);
	}
	if (plan->brief.lossy && plan->step_rounds < CONFIRM_ROUNDS_LOSSY)
		return STEP_CONFIRM;
	/* Its only way to answer IP may just have been used up. */
	if (!all.sent || (plan->brief.filters_pings && !plan->brief.udp_answers))
		return give_up(plan);
	plan->findings.rdma = in_round(plan, PROBE_RDMA, ANY, ANY);
	return conclude(plan, REACH_SILENT);
}

static enum plan_step judge_one_path(struct probe_plan *plan)
{
	struct probe_count one = in_round(plan, PROBE_RDMA, ANY, ANY);
	bool known = reach_is_blocked(plan->brief.fault);

	if (!one.sent)
		return plan->round[0].result == PROBE_HELD ? give_up(plan) : go_without_rdma(plan);
	if (one.answered && !known)
		return go_to_sizes(plan, REACH_RDMA);
	if (!one.answered && known) {
		plan->findings.unchanged = true;
		return conclude(plan, plan->brief.fault);
	}
	plan->troubled = true;
	return STEP_PATHS;
}

static void forget_paths(struct probe_plan *plan)
{
	memset(plan->by_path, 0, sizeof(plan->by_path));
}

static enum plan_step judge_paths(struct probe_plan *plan)
{
	struct probe_count round = in_round(plan, PROBE_RDMA, ANY, ANY);
	struct path_summary sum = summarise_paths(plan);
	unsigned int wanted = plan->brief.depth == DEPTH_THOROUGH ? THOROUGH_PROBES : 0;

	if (!round.sent && sum.live.sent)
		return go_to_sizes(plan, REACH_RDMA);
	if (!round.sent)
		return plan->round[0].result == PROBE_HELD ? give_up(plan) : go_without_rdma(plan);
	if (!round.answered) {
		/* What passed before says nothing about what happens now. */
		if (sum.live.sent)
			forget_paths(plan);
		return STEP_ALIVE;
	}
	if (!sum.untested && sum.dead && sum.each_repeated &&
	    sum.repeats >= BAD_PATH_REPEATS * (lost(sum.live) || sum.dead > BURST / 4 ? 2 : 1) &&
	    lost(sum.live) * 3 <= sum.live.sent)
		return conclude(plan, REACH_BAD_PATH);
	if (lost(sum.live))
		wanted = MAX(wanted, LOSS_RATE_PROBES);
	/* Under heavy loss some path is always still unanswered. */
	if (sum.live.sent >= THOROUGH_PROBES && lost(sum.live) * 3 > sum.live.sent)
		return go_to_sizes(plan, REACH_RDMA);
	if (sum.untested || sum.dead || sum.live.sent < wanted)
		return STEP_PATHS;
	return go_to_sizes(plan, REACH_RDMA);
}

static enum plan_step judge_alive(struct probe_plan *plan)
{
	if (whole_round(plan).answered)
		return STEP_CONTROL;
	/* With all ICMP filtered, the answer in class 0 that allowed the burst is the control. */
	if (!plan->ip_answered && plan->other_class.answered)
		return conclude(plan, REACH_CLASS_BLOCKED);
	return STEP_CONFIRM;
}

static enum plan_step judge_control(struct probe_plan *plan)
{
	struct probe_count own = in_round(plan, PROBE_RDMA, ANY, plan->brief.traffic_class);
	struct probe_count all = in_round(plan, PROBE_RDMA, ANY, ANY);

	if (!all.sent)
		return give_up(plan);
	if (!all.answered && only_udp_answers(plan))
		return conclude(plan, REACH_SILENT);
	if (!own.answered)
		return conclude(plan, all.answered ? REACH_CLASS_BLOCKED : REACH_RDMA_BLOCKED);
	if (!lost(own)) {
		forget_paths(plan);
		plan->findings.interrupted = true;
	}
	return STEP_PATHS;
}

/* After the last round, in none of which anything large was answered. */
static void judge_black_hole(struct probe_plan *plan)
{
	struct probe_count udp = in_round(plan, PROBE_UDP, MTU_CODE_1024, ANY);
	struct path_summary paths = summarise_paths(plan);
	struct findings *findings = &plan->findings;
	mtu_code_t size = plan->brief.link_mtu;
	bool controlled = plan->by_size[MTU_CODE_1024].answered ||
			  (paths.live.sent >= BURST && !lost(paths.live));
	/* An earlier proof stands while the peer has no answers left to repeat it with. */
	bool proven = controlled && (udp.sent ? !lost(udp) : plan->brief.small_mtu_proven);

	findings->large_lost = !proven;
	findings->undecided =
		!proven && plan->brief.udp_answers + udp.answered < udp_controls(plan);
	if (!proven)
		return;
	while (size > MTU_CODE_1024 && plan->by_size[size].answered * 2 <= plan->by_size[size].sent)
		size--;
	findings->mtu = size;
	findings->mtu_limited = true;
	findings->mtu_by_udp = !plan->by_size[MTU_CODE_1024].answered;
}

/* A burst of large pings can overrun the peer's buffer for replies, so once is no evidence. */
static enum plan_step repeat_sizes(struct probe_plan *plan)
{
	struct probe_count large = plan->by_size[plan->brief.link_mtu];

	plan->first_loss_percent = MAX(lost(large) * 100 / large.sent, 1U);
	memset(plan->by_size, 0, sizeof(plan->by_size));
	return STEP_SIZES;
}

static enum plan_step judge_sizes(struct probe_plan *plan)
{
	const struct probe_brief *brief = &plan->brief;
	struct probe_count large = plan->by_size[brief->link_mtu];
	struct probe_count control = plan->by_size[MTU_CODE_1024];
	struct findings *findings = &plan->findings;

	if (!brief->link_mtu || !whole_round(plan).sent)
		return STEP_DONE;
	if (large.answered) {
		/* A few that slip through are no repair: a queue is dropping by size. */
		if (large.answered * 4 >= control.answered * 3)
			findings->mtu = brief->link_mtu;
		else if (plan->step_rounds == 1)
			return repeat_sizes(plan);
		else if (lost(control) * SIZE_PINGS <= control.sent)
			findings->large_loss_percent = lost(large) * 100 / large.sent;
		return STEP_DONE;
	}
	if (plan->first_loss_percent) {
		findings->large_loss_percent = lost(control) > 1 ? 0 : plan->first_loss_percent;
		findings->large_lost = true;
		return STEP_DONE;
	}
	if (plan->large_udp.answered) {
		findings->mtu = brief->link_mtu;
		findings->filters_large = large.sent || brief->filters_large;
		/* Where large pings used to pass, this may as well be a full queue. */
		findings->large_lost = large.sent && brief->passed_mtu >= brief->link_mtu;
		return STEP_DONE;
	}
	if (control.answered && lost(control) > SIZE_CONTROLS_LOST_MAX) {
		findings->large_lost = true;
		return STEP_DONE;
	}
	if (plan->step_rounds < SIZE_ROUNDS)
		return STEP_SIZES;
	judge_black_hole(plan);
	return STEP_DONE;
}

static enum plan_step judge_round(struct probe_plan *plan)
{
	static enum plan_step (*const judges[])(struct probe_plan *) = {
		[STEP_FOLLOW] = judge_follow,	[STEP_CHECK] = judge_check,
		[STEP_CONFIRM] = judge_confirm, [STEP_ONE_PATH] = judge_one_path,
		[STEP_PATHS] = judge_paths,	[STEP_ALIVE] = judge_alive,
		[STEP_CONTROL] = judge_control, [STEP_SIZES] = judge_sizes,
	};

	return plan->step == STEP_RESOLVE ? STEP_FOLLOW : judges[plan->step](plan);
}

static void count_round(struct probe_plan *plan)
{
	/* A round that asks whether the peer is there at all is no sample of its loss. */
	bool sample = plan->step != STEP_FOLLOW && plan->step != STEP_CONFIRM;

	for (const struct planned_probe *p = plan->round; p < plan->round + plan->count; p++) {
		if (p->kind == PROBE_RDMA && p->traffic_class != plan->brief.traffic_class)
			tally(&plan->other_class, p);
		else if (p->kind == PROBE_RDMA && sample)
			tally(&plan->by_path[p->path], p);
		else if (p->kind == PROBE_PING && plan->step == STEP_SIZES)
			tally(&plan->by_size[p->size], p);
		else if (p->kind == PROBE_UDP && plan->step == STEP_SIZES &&
			 p->size == plan->brief.link_mtu)
			tally(&plan->large_udp, p);
	}
}

static void write_paths(struct probe_plan *plan)
{
	struct findings *findings = &plan->findings;
	unsigned int listed = 0;

	for (unsigned int path = 0; path < plan->brief.paths; path++) {
		struct probe_count count = plan->by_path[path];

		findings->paths += count.sent > 0;
		findings->paths_answered += count.answered > 0;
		findings->rdma.sent += count.sent;
		findings->rdma.answered += count.answered;
		if (!count.sent || count.answered)
			continue;
		findings->lost_path = path;
		if (plan->source_ports[path] && listed < FINDINGS_PORTS_MAX)
			findings->lost_ports[listed++] = plan->source_ports[path];
	}
}

static void write_findings(struct probe_plan *plan)
{
	struct findings *findings = &plan->findings;
	struct probe_count control = plan->by_size[plan->brief.link_mtu ? MTU_CODE_1024 : 0];
	struct probe_count sample = {};

	findings->deep = goes_deep(plan);
	findings->answers_udp = findings->reach == REACH_SILENT && only_udp_answers(plan);
	if (findings->reach != REACH_SILENT)
		write_paths(plan);
	/* If they are all lost while the peer is there, they are filtered. */
	if (control.answered)
		findings->ip = control;
	if (findings->reach == REACH_RDMA)
		sample = findings->rdma;
	else if (findings->reach == REACH_BAD_PATH)
		sample = summarise_paths(plan).live;
	else if (findings->reach == REACH_IP_ONLY)
		sample = findings->ip;
	findings->lost = MIN(lost(sample), UINT8_MAX);
	findings->loss_percent = sample.sent ? howmany(lost(sample) * 100, sample.sent) : 0;
	findings->round_trip_usec = findings->round_trip_usec ?: plan->ip_round_trip_usec;
	findings->filters_pings =
		plan->brief.filters_pings && findings->reach != REACH_SILENT && !findings->lost;
}

static void enter(struct probe_plan *plan, enum plan_step step)
{
	plan->step_rounds = step == plan->step ? plan->step_rounds + 1 : 1;
	plan->step = step;
	plan->count = 0;
	if (step == STEP_DONE)
		write_findings(plan);
	plan_round(plan);
}

void plan_start(struct probe_plan *plan, const struct probe_brief *brief)
{
	enum plan_step first = STEP_CHECK;

	assert(brief->paths >= 1 && brief->paths <= PROBE_PATHS_MAX);
	*plan = (struct probe_plan){
		.step = STEP_DONE,
		.findings = { .traffic_class = brief->traffic_class,
			      .other_class = brief->other_class,
			      .link_mtu = brief->link_mtu },
		.brief = *brief,
	};
	if (brief->fault == REACH_SILENT && brief->depth == DEPTH_FOLLOW)
		first = brief->resolve ? STEP_RESOLVE : STEP_FOLLOW;
	enter(plan, first);
}

void plan_advance(struct probe_plan *plan)
{
	enum plan_step next;

	assert(plan->step != STEP_DONE);
	count_round(plan);
	next = judge_round(plan);
	if (++plan->all_rounds >= ROUNDS_MAX && next != STEP_DONE)
		next = give_up(plan);
	enter(plan, next);
}

static void take_round_trip(uint32_t *shortest_usec, uint32_t usec)
{
	*shortest_usec = MIN(*shortest_usec ?: UINT32_MAX, MAX(usec, 1U));
}

void plan_take_answer(struct probe_plan *plan, unsigned int index,
		      const struct probe_answer *answer)
{
	struct planned_probe *probe = &plan->round[index];

	assert(index < plan->count);
	probe->result = answer->result;
	if (probe->kind == PROBE_RDMA && answer->source_port)
		plan->source_ports[probe->path] = answer->source_port;
	if (!is_answered(probe))
		return;
	if (probe->kind > PROBE_RDMA) {
		plan->findings.route = answer->route;
		plan->findings.has_route = true;
	} else if (probe->kind == PROBE_RDMA) {
		take_round_trip(&plan->findings.round_trip_usec, answer->round_trip_usec);
	} else {
		take_round_trip(&plan->ip_round_trip_usec, answer->round_trip_usec);
		plan->ip_answered = true;
		plan->ping_answered |= probe->kind == PROBE_PING;
		plan->brief.udp_answers -= probe->kind == PROBE_UDP && plan->brief.udp_answers;
		plan->brief.filters_pings &= probe->kind != PROBE_PING;
	}
}
