// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "setup.h"

void setup_leave_alone(struct setup *setup)
{
	setup->answer.tuning = TUNING_UNSET;
	setup->last_choice = setup->last_question;
}

bool setup_begin(struct setup *setup, table_segment_fn segment_fn, void *context,
		 const struct table_query *query)
{
	*setup = (struct setup){
		.peer = query->gid,
		.flags = (query->cm ? REPORT_CM : 0) | (query->infiniband ? REPORT_INFINIBAND : 0),
		.service = query->service,
		.lid = query->lid,
		.port = query->port,
		.asked = QP_VALUES_UNSET,
		.planted = QP_VALUES_UNSET,
		.applied = QP_VALUES_UNSET,
		.last_question = { CODE_UNSET, CODE_UNSET },
		.last_choice = { CODE_UNSET, CODE_UNSET },
	};
	if (!table_lookup(segment_fn, context, query, &setup->answer))
		return false;
	if (setup->answer.observe)
		setup_leave_alone(setup);
	return true;
}

/* The steps mostly ask the same question, and the search is the dearest part of a connect. */
static struct qp_timers choose_timers(struct setup *setup, struct qp_timers asked)
{
	if (asked.timeout != setup->last_question.timeout ||
	    asked.retry_count != setup->last_question.retry_count) {
		setup->last_question = asked;
		setup->last_choice =
			tuning_timers(&setup->answer.tuning, &setup->answer.traits, asked);
	}
	return setup->last_choice;
}

struct cm_path setup_path(struct setup *setup, struct cm_path path, uint8_t retry_count)
{
	const struct table_answer *answer = &setup->answer;
	time_exponent_t delay = answer->traits.ack_delay;
	struct qp_timers asked = { cm_timeout_from_lifetime(delay, path.lifetime), retry_count };
	struct qp_timers timers = choose_timers(setup, asked);

	setup->asked.mtu = path.mtu;
	path.mtu = tuning_mtu(&answer->tuning, path.mtu);
	setup->planted.mtu = path.mtu;
	if (timers.timeout != asked.timeout) {
		path.lifetime = cm_lifetime_for_timeout(delay, timers.timeout);
		setup->asked.timeout = asked.timeout;
		setup->planted.timeout = cm_timeout_from_lifetime(delay, path.lifetime);
	}
	return path;
}

uint8_t setup_retry_count(struct setup *setup, time_exponent_t lifetime, uint8_t retry_count)
{
	const struct adapter_traits *traits = &setup->answer.traits;
	time_exponent_t timeout = cm_timeout_from_lifetime(traits->ack_delay, lifetime);
	struct qp_timers asked = { timeout, retry_count }, timers;
	struct tuning tuning = setup->answer.tuning;

	if (setup->asked.timeout != CODE_UNSET)
		asked.timeout = setup->asked.timeout;
	timers = choose_timers(setup, asked);
	if (timers.timeout != timeout) {
		/*
		 * The path has settled the peer's timeout, so the count alone must meet the rule.
		 */
		tuning.ack_timeout = timeout;
		timers = tuning_timers(&tuning, traits, asked);
	}
	setup->asked.retry_count = retry_count;
	setup->planted.retry_count = timers.retry_count;
	return timers.retry_count;
}

uint8_t setup_peer_rnr_retry(const struct setup *setup, uint8_t rnr_retry)
{
	return tuning_rnr_retry(&setup->answer.tuning, rnr_retry);
}

/* Notes @value as what the program asked for, unless it is one of ours coming back. */
static uint8_t note_asked(uint8_t *asked, uint8_t planted, uint8_t value)
{
	if (value != planted)
		*asked = value;
	return *asked;
}

static struct qp_timers modify_timers(struct setup *setup, struct qp_values values)
{
	struct qp_timers asked = {
		note_asked(&setup->asked.timeout, setup->planted.timeout, values.timeout),
		note_asked(&setup->asked.retry_count, setup->planted.retry_count,
			   values.retry_count),
	};

	return choose_timers(setup, asked);
}

struct qp_values setup_modify(struct setup *setup, struct qp_values values)
{
	const struct tuning *tuning = &setup->answer.tuning;

	if (values.timeout != CODE_UNSET && values.retry_count != CODE_UNSET) {
		struct qp_timers timers = modify_timers(setup, values);

		setup->applied.timeout = values.timeout = timers.timeout;
		setup->applied.retry_count = values.retry_count = timers.retry_count;
	}
	if (values.rnr_retry != CODE_UNSET) {
		setup->asked.rnr_retry = values.rnr_retry;
		values.rnr_retry = tuning_rnr_retry(tuning, values.rnr_retry);
		setup->applied.rnr_retry = values.rnr_retry;
	}
	if (values.rnr_timer != CODE_UNSET) {
		setup->asked.rnr_timer = values.rnr_timer;
		values.rnr_timer =
			tuning_rnr_timer(tuning, values.rnr_timer, setup->flags & REPORT_CM);
		setup->applied.rnr_timer = values.rnr_timer;
	}
	if (values.mtu != CODE_UNSET) {
		note_asked(&setup->asked.mtu, setup->planted.mtu, values.mtu);
		setup->applied.mtu = values.mtu;
	}
	return values;
}

struct hook_report setup_report(const struct setup *setup, uint32_t qpn)
{
	return (struct hook_report){
		.version = REPORT_VERSION,
		.flags = setup->flags,
		.qpn = qpn,
		.remote_qpn = setup->remote_qpn,
		.service = setup->service,
		.lid = setup->lid,
		.peer = setup->peer,
		.local = setup->local,
		.asked = setup->asked,
		.applied = setup->applied,
		.gid_index = setup->gid_index,
		.port = setup->port,
		.traffic_class = setup->traffic_class,
	};
}
