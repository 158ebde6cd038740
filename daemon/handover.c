// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * The kernel lists a QP without its peer, traffic class or values. Those are seen only as it is set
 * up, and a job may run for weeks. So a daemon that exits leaves them in the runtime directory, in
 * the form of a hook's reports, which carry their own version.
 *
 * The next believes one only when the kernel lists a QP with the same number, owner and remote QP,
 * and only after a short break, since a number may be used again. So a QP is left out until a hook
 * or a dump has told its remote QP.
 */
#include "daemon/handover.h"

#include <limits.h>

#include "base/address.h"
#include "base/file.h"
#include "diagnosis/connection.h"
#include "sources/hook-report.h"
#include "sources/log.h"
#include "sources/loop.h"

#define HANDOVER_FORMAT "%s/connections"

static constexpr uint64_t GOOD_FOR_USEC = USEC_PER_MINUTE;

struct handed {
	uint64_t usec;
	uint64_t count;
	struct hook_report qps[]; /* in order */
};

struct handover {
	struct handed *handed; /* null once it is too old */
	sd_event_source *timer;
};

static size_t handed_size(size_t count)
{
	return sizeof(struct handed) + count * sizeof(struct hook_report);
}

static int by_number(const void *left, const void *right)
{
	const struct hook_report *a = left, *b = right;

	if (a->device_index != b->device_index)
		return a->device_index < b->device_index ? -1 : 1;
	return (a->qpn > b->qpn) - (a->qpn < b->qpn);
}

static struct hook_report report_of(const struct connection *c)
{
	const struct flow *flow = &c->flow;
	struct hook_report report = {
		.version = REPORT_VERSION,
		.flags = (flow->cm ? REPORT_CM : 0) | (flow->passive ? REPORT_PASSIVE : 0),
		.qpn = flow->qpn,
		.remote_qpn = flow->remote_qpn,
		.pid = flow->pid,
		.service = flow->service,
		.peer = c->peer->key.address,
		.local = flow->local,
		.asked = flow->asked,
		.applied = flow->applied,
		.gid_index = flow->gid_index,
		.port = c->port->number,
		.traffic_class = flow->traffic_class,
		.device_index = c->port->id.device_index,
	};

	memcpy(report.comm, flow->comm, sizeof(report.comm));
	return report;
}

void handover_write(const struct diagnosis *diagnosis, const char *runtime_directory)
{
	const struct connection *c = diagnosis->connections.by_qp;
	_cleanup_free_ struct handed *handed = calloc(1, handed_size(HASH_CNT(by_qp, c)));
	char path[PATH_MAX];
	int r;

	for (; handed && c; c = c->by_qp.next)
		if (c->state == CONNECTION_ESTABLISHED && c->peer && c->has_values &&
		    !c->flow.untrusted && c->flow.remote_qpn)
			handed->qps[handed->count++] = report_of(c);
	if (!handed || !handed->count)
		return;
	handed->usec = now_usec();
	qsort(handed->qps, handed->count, sizeof(*handed->qps), by_number);
	snprintf(path, sizeof(path), HANDOVER_FORMAT, runtime_directory);
	r = file_replace(path, handed, handed_size(handed->count), 0600, false);
	if (r < 0)
		(void)log_warning_errno(r, "Cannot write %s", path);
}

static struct handed *take_file(const char *runtime_directory)
{
	_cleanup_free_ struct handed *handed = nullptr;
	char path[PATH_MAX];
	size_t size;

	snprintf(path, sizeof(path), HANDOVER_FORMAT, runtime_directory);
	if (file_read(path, handed_size(CONNECTIONS_MAX), (char **)&handed, &size) < 0)
		return nullptr;
	(void)unlink(path);
	if (size < sizeof(*handed) || handed->count > CONNECTIONS_MAX ||
	    size != handed_size(handed->count) || now_usec() - handed->usec > GOOD_FOR_USEC)
		return nullptr;
	return TAKE_PTR(handed);
}

static int on_timer(sd_event_source *source, uint64_t usec, void *handover)
{
	free(TAKE_PTR(((struct handover *)handover)->handed));
	return 0;
}

int handover_new(sd_event *event, const char *runtime_directory, struct handover **ret)
{
	_cleanup_free_ struct handover *handover = calloc(1, sizeof(*handover));
	int r = handover ? timer_new(event, &handover->timer, on_timer, handover) : -ENOMEM;

	if (r < 0)
		return r;
	handover->handed = take_file(runtime_directory);
	if (handover->handed)
		timer_set(handover->timer, now_usec() + GOOD_FOR_USEC);
	*ret = TAKE_PTR(handover);
	return 0;
}

void handover_free(struct handover *handover)
{
	if (!handover)
		return;
	sd_event_source_disable_unref(handover->timer);
	free(handover->handed);
	free(handover);
}

bool handover_recall(const struct handover *handover, const struct diagnosis *diagnosis,
		     const struct event *found, struct event *ret)
{
	const struct hook_report key = { .qpn = found->flow.qpn,
					 .device_index = found->port_id.device_index };
	const struct handed *handed = handover->handed;
	const struct connection *c;
	const struct hook_report *qp;

	if (!handed)
		return false;
	c = connection_by_qp(diagnosis, key.device_index, key.qpn);
	qp = bsearch(&key, handed->qps, handed->count, sizeof(*qp), by_number);
	if (!c || !c->found || c->has_values || !qp || qp->pid != found->flow.pid ||
	    qp->remote_qpn != found->flow.remote_qpn ||
	    (c->peer && !address_equal(&c->peer->key.address, &qp->peer)) ||
	    hook_report_parse(qp, sizeof(*qp), ret) < 0)
		return false;
	ret->usec = found->usec;
	ret->flow.observed = true;
	return true;
}
