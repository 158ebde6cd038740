// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * A QP that runs out of retries tells only its owner, which usually exits at once. What we see is a
 * counter that rises and connections that end, in either order. So each opens a search, which waits
 * a moment for the other. With no count by then, a connection that ended while its peer was in
 * doubt was torn down by its owner, and is an incident only if probes find a fault. One that its
 * driver failed without a reason waits for a count too, and is an incident even without one.
 */
#include "diagnosis/failure-search.h"

#include "diagnosis/connection.h"
#include "diagnosis/incident-table.h"
#include "diagnosis/investigation.h"

/* A little more than one poll of the counters. */
static constexpr uint64_t WAIT_USEC = 300 * USEC_PER_MSEC;
/* A little more than the gap between two dumps of a device's QPs. */
static constexpr uint64_t SEARCH_FOR_USEC = 1500 * USEC_PER_MSEC;
static constexpr uint64_t KNOWN_FOR_USEC = 3 * USEC_PER_SEC;
/* Beyond these, the dump that follows the count finds the QP. */
static constexpr unsigned int QPS_READ_MAX = 128;

static void open_search(struct diagnosis *diagnosis, struct port *port, uint64_t back_usec)
{
	struct failure_search *search = &port->search;
	uint64_t since_usec = diagnosis->now_usec - MIN(back_usec, diagnosis->now_usec);

	search->since_usec = search->due_usec ? MIN(search->since_usec, since_usec) : since_usec;
	search->due_usec = search->due_usec ?: diagnosis->now_usec + WAIT_USEC;
	search->began_usec = search->began_usec ?: diagnosis->now_usec;
}

static uint32_t take_up_to(uint32_t *count, uint64_t most)
{
	uint32_t taken = MIN(*count, most);

	*count -= taken;
	return taken;
}

void search_take_counters(struct diagnosis *diagnosis, struct port *port, uint64_t exhausted,
			  uint64_t rnr_exhausted)
{
	struct failure_search *search = &port->search;
	uint64_t reads_before = diagnosis->counters.qp_reads;
	unsigned int left = QPS_READ_MAX;

	if (!diagnosis_within(diagnosis, search->known_usec, KNOWN_FOR_USEC))
		search->known = 0;
	exhausted -= take_up_to(&search->known, exhausted);
	rnr_exhausted -= take_up_to(&search->known, rnr_exhausted);
	if (!exhausted && !rnr_exhausted)
		return;
	for (const struct peer *peer = port->active;
	     peer && left && !search->exhausted && !search->rnr_exhausted; peer = peer->next) {
		connections_read(diagnosis, peer, left);
		left = QPS_READ_MAX - (diagnosis->counters.qp_reads - reads_before);
	}
	search->exhausted += MIN(exhausted, CONNECTIONS_MAX);
	search->rnr_exhausted += MIN(rnr_exhausted, CONNECTIONS_MAX);
	open_search(diagnosis, port, port->poll_span_usec + WAIT_USEC);
}

void search_take_known(struct diagnosis *diagnosis, struct port *port)
{
	struct failure_search *search = &port->search;

	if (take_up_to(&search->exhausted, 1) || take_up_to(&search->rnr_exhausted, 1))
		return;
	if (!diagnosis_within(diagnosis, search->known_usec, KNOWN_FOR_USEC))
		search->known = 0;
	search->known++;
	search->known_usec = diagnosis->now_usec;
}

static bool has_unexplained_error(const struct connection *c)
{
	return c->state == CONNECTION_FAILED && !c->recorded;
}

void search_let_go(struct diagnosis *diagnosis, struct connection *c)
{
	if (c && has_unexplained_error(c))
		investigate_connection(diagnosis, c, FAILURE_QP_ERROR);
}

/* Returns whether some are so recent that their count may still come. */
static bool record_errors(struct diagnosis *diagnosis, struct port *port, bool all)
{
	bool recent = false;

	for (struct connection *c = connection_ended_before(diagnosis, nullptr);
	     c && c->ended_usec >= port->search.since_usec;
	     c = connection_ended_before(diagnosis, c)) {
		if (c->port != port || !has_unexplained_error(c))
			continue;
		if (!all && diagnosis_within(diagnosis, c->ended_usec, WAIT_USEC))
			recent = true;
		else
			search_let_go(diagnosis, c);
	}
	return recent;
}

static bool is_in_doubt(const struct connection *c)
{
	const struct peer *peer = c->peer;

	if (port_is_out(c->port) || port_find_removed(c->port, &c->flow.local, USEC_NEVER))
		return true;
	if (!peer)
		return false;
	return peer_is_cut_off(peer) || ((peer->probing || peer->waiting) && peer->by_counters) ||
	       (connection_was_stalled(c) && (peer_faults(peer)->path_mtu || !peer->worked));
}

static bool may_have_failed(const struct connection *c)
{
	return c->carried_data && !c->recorded && !c->unverified;
}

void search_take_ends(struct diagnosis *diagnosis)
{
	for (struct connection *c = connection_ended_before(diagnosis, nullptr); c && !c->examined;
	     c = connection_ended_before(diagnosis, c)) {
		c->examined = true;
		c->doubtful = !has_unexplained_error(c) && may_have_failed(c) && is_in_doubt(c);
		if (c->doubtful || has_unexplained_error(c))
			open_search(diagnosis, c->port, 0);
	}
}

/* Each pass is tried only if those before it found nothing. */
enum pass : uint8_t {
	PASS_TO_OTHERS, /* UCX also connects to its own host, and that is not what fails */
	PASS_ENDED,
	PASS_DOUBTFUL,
};

static unsigned int add_ended(struct diagnosis *diagnosis, struct port *port,
			      struct candidates *group, uint64_t since_usec, enum pass pass)
{
	unsigned int count = 0;

	for (struct connection *c = connection_ended_before(diagnosis, nullptr);
	     c && c->ended_usec >= since_usec; c = connection_ended_before(diagnosis, c)) {
		if (c->port != port || !may_have_failed(c) ||
		    (pass == PASS_DOUBTFUL && (!c->doubtful || c->torn_down)) ||
		    (pass == PASS_TO_OTHERS && c->peer &&
		     address_equal(&c->flow.peer, &c->flow.local)))
			continue;
		if (flow_is_selftest(&c->flow))
			c->recorded = true;
		else
			candidates_add(diagnosis, group, c);
		count++;
	}
	return count;
}

/* A QP that no dump lists, or that its owner keeps, fails without our seeing it end. */
static unsigned int add_cut_off(struct diagnosis *diagnosis, struct port *port,
				struct candidates *group)
{
	unsigned int count = 0;

	for (struct peer *peer = port->active; peer; peer = peer->next)
		if (peer_is_cut_off(peer) && may_have_failed(peer->connections)) {
			candidates_add(diagnosis, group, peer->connections);
			count++;
		}
	return count;
}

/* Returns false if it is worth waiting for more connections to end. */
static bool find_failed(struct diagnosis *diagnosis, struct port *port, enum failure failure,
			uint32_t count, bool last)
{
	const struct failure_search *search = &port->search;
	struct candidates *group = candidates_new(port, failure, count, search->began_usec);
	struct incident incident;
	bool found = false;

	if (group) {
		found = add_ended(diagnosis, port, group, search->since_usec, PASS_TO_OTHERS) ||
			add_ended(diagnosis, port, group, search->since_usec, PASS_ENDED);
		/* A program may go on sending for a while after its peer has disconnected. */
		if (!found && last)
			found = add_cut_off(diagnosis, port, group) ||
				add_ended(diagnosis, port, group, 0, PASS_ENDED);
		candidates_close(diagnosis, group);
	}
	if (found || !last)
		return found;
	incident_init(diagnosis, port, &(struct flow){}, failure, &incident);
	incident.usec = search->began_usec;
	incident.count = count;
	investigate(diagnosis, port, nullptr, &incident, incident.usec);
	return true;
}

void search_run(struct diagnosis *diagnosis, struct port *port, bool closing)
{
	struct failure_search *search = &port->search;
	bool last = closing || !diagnosis_within(diagnosis, search->began_usec, SEARCH_FOR_USEC);
	struct candidates *group;

	if (!search->due_usec)
		return;
	if (search->exhausted &&
	    find_failed(diagnosis, port, FAILURE_RETRIES_EXHAUSTED, search->exhausted, last))
		search->exhausted = 0;
	if (search->rnr_exhausted &&
	    find_failed(diagnosis, port, FAILURE_RNR_EXHAUSTED, search->rnr_exhausted, last))
		search->rnr_exhausted = 0;
	if (search->exhausted || search->rnr_exhausted) {
		search->due_usec = diagnosis->now_usec + WAIT_USEC;
		return;
	}
	group = candidates_new(port, FAILURE_TORN_DOWN, 0, search->began_usec);
	if (group) {
		add_ended(diagnosis, port, group, search->since_usec, PASS_DOUBTFUL);
		candidates_close(diagnosis, group);
	}
	search->due_usec = search->began_usec = 0;
	if (record_errors(diagnosis, port, closing))
		open_search(diagnosis, port, WAIT_USEC);
}
