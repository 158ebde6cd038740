// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Requests are carried out one at a time, in order, and each in two halves with a worker between
 * them. The first half changes nothing. For a reload the worker reads and checks the files. For the
 * others it stores the state as it would be after the change. Only if that worked does the second
 * half make the change. So a reply means that the change outlasts a crash, an error means that
 * nothing changed, and the loop never waits for the disk.
 */
#include "daemon/admin.h"

#include <assert.h>
#include <inttypes.h>
#include <systemd/sd-daemon.h>

#include "base/address.h"
#include "daemon/policy-loader.h"
#include "sources/loop.h"

static constexpr unsigned int WAITING_MAX = 1024;
static constexpr uint64_t EXIT_WAIT_USEC = 10 * USEC_PER_SEC;

struct queued {
	struct queued *prev, *next;
	struct request request;
	uint64_t expires_usec;
};

struct admin {
	struct manager *manager;
	struct policy_loader *loader;
	struct queued *queue;
	unsigned int waiting;
	bool under_way; /* the head of the queue is with a worker */
	bool stopping;
};

static void advance(struct admin *admin);

static void finish(struct admin *admin, int result, const struct problem *problem)
{
	_cleanup_free_ struct queued *head = admin->queue;

	assert(head);
	DL_DELETE(admin->queue, head);
	admin->waiting--;
	admin->under_way = false;
	if (head->request.done)
		head->request.done(&head->request, result, problem);
}

static void on_loaded(void *admin, int result, const struct problem *problem)
{
	(void)sd_notify(false, "READY=1");
	finish(admin, result, problem);
	advance(admin);
}

/* The functions that begin a request return 1 if a worker has it, or else its result. */
static int begin_reload(struct admin *admin, struct problem *problem)
{
	if (policy_loader_reload(admin->loader, on_loaded, admin) < 0)
		return problem_out_of_memory(problem);
	log_info("Reloading for %s.", admin->queue->request.caller);
	(void)sd_notifyf(false, "RELOADING=1\nMONOTONIC_USEC=%" PRIu64, now_usec());
	return 1;
}

static const struct target *target_or_null(const struct request *request)
{
	return target_is_everything(&request->target) ? nullptr : &request->target;
}

static const struct address *address_or_null(const struct request *request)
{
	return target_is_everything(&request->target) ? nullptr : &request->target.address;
}

static struct text_buffer describe(const struct queued *queued, int count)
{
	const struct request *request = &queued->request;
	struct text_buffer out = { "" };

	if (request->type == REQUEST_FREEZE || request->type == REQUEST_THAW) {
		say(&out, "%s adaptation", request->type == REQUEST_FREEZE ? "froze" : "thawed");
		return out;
	}
	if (request->type == REQUEST_SET) {
		say(&out, "set");
		for (int key = 0; key < KEY_COUNT; key++)
			if (request->changes.mask & 1U << key)
				say(&out, " %s=%s", keys[key].name,
				    key_format(&keys[key], request->changes.value[key]).text);
		say(&out, " on ");
	} else {
		say(&out, "took back %d %s value%s of ", count,
		    request->type == REQUEST_REVERT ? "overridden" : "learned",
		    count == 1 ? "" : "s");
	}
	if (target_is_everything(&request->target))
		say(&out, "every rule and peer");
	else if (request->target.rule[0])
		say(&out, "rule \"%s\"", request->target.rule);
	else
		say(&out, "peer %s", address_format(&request->target.address).text);
	if (queued->expires_usec != USEC_NEVER)
		say(&out, " for %s", format_usec(request->duration_usec).text);
	return out;
}

static int make_change(struct manager *m, const struct queued *queued, struct problem *problem)
{
	const struct request *request = &queued->request;
	int r;

	switch (request->type) {
	case REQUEST_SET:
		return config_override(&m->config, &request->target, &request->changes,
				       queued->expires_usec, problem);
	case REQUEST_REVERT:
		r = config_revert(&m->config, target_or_null(request));
		return r < 0 ? problem_out_of_memory(problem) : r;
	case REQUEST_FORGET:
		return (int)diagnosis_forget(m->diagnosis, address_or_null(request));
	default:
		diagnosis_freeze(m->diagnosis, request->type == REQUEST_FREEZE);
		return 0;
	}
}

static int end_change(struct admin *admin, int error, struct problem *problem)
{
	const struct request *request = &admin->queue->request;
	struct manager *m = admin->manager;
	int count, r;

	if (error < 0) {
		problem_set(problem, NOWHERE,
			    "nothing was changed, since the change cannot be stored in %s: %s",
			    m->paths.state_directory, strerror(-error));
		return -ENOSPC;
	}
	count = make_change(m, admin->queue, problem);
	if (count < 0) {
		/* The file has the change, and must lose it again. */
		m->diagnosis->unsaved = true;
		return count;
	}
	journal_change(request->caller, describe(admin->queue, count).text);
	r = manager_put_in_force(m, target_or_null(request), problem);
	return r < 0 ? r : count;
}

static void on_stored(void *userdata, int error)
{
	struct admin *admin = userdata;
	struct problem problem;

	finish(admin, end_change(admin, error, &problem), &problem);
	advance(admin);
}

/* Returns whether there is anything to store, or an error. */
static int edit_snapshot(const struct manager *m, struct queued *queued,
			 struct state_snapshot *snapshot, struct problem *problem)
{
	struct request *request = &queued->request;
	struct override override;
	const struct peer *peer;
	int r;

	switch (request->type) {
	case REQUEST_SET:
		if (request->duration_usec && request->duration_usec < USEC_NEVER / 2)
			queued->expires_usec = now_usec() + request->duration_usec;
		r = config_check_override(&m->config, &request->target, &request->changes,
					  queued->expires_usec, &override, problem);
		if (r < 0)
			return r;
		return state_snapshot_override(snapshot, &override)
			       ? 1
			       : problem_out_of_memory(problem);
	case REQUEST_REVERT:
		return state_snapshot_revert(snapshot, target_or_null(request));
	case REQUEST_FORGET:
		peer = manager_find_peer(m, &request->target.address, "");
		if (peer)
			request->target = target_of_peer(&peer->key.address);
		return state_snapshot_forget(snapshot, address_or_null(request));
	default:
		request->target = target_of_rule(DEFAULTS_NAME);
		state_snapshot_freeze(snapshot, request->type == REQUEST_FREEZE);
		return 1;
	}
}

static int begin_change(struct admin *admin, struct problem *problem)
{
	struct state_file *file = admin->manager->state_file;
	_cleanup_(state_snapshot_freep) struct state_snapshot *snapshot = state_file_snapshot(
		file, admin->queue->request.type == REQUEST_FORGET ? STATE_WHOLE : STATE_COMMANDS);
	int r;

	if (!snapshot)
		return problem_out_of_memory(problem);
	r = edit_snapshot(admin->manager, admin->queue, snapshot, problem);
	if (r <= 0)
		return r;
	r = state_file_store(file, TAKE_PTR(snapshot), on_stored, admin);
	return r < 0 ? problem_out_of_memory(problem) : 1;
}

static int busy(const struct admin *admin, struct problem *problem)
{
	problem_set(problem, NOWHERE, "nothing was changed, since %s",
		    admin->stopping ? "the daemon is exiting" : "too many changes are waiting");
	return -EBUSY;
}

static void advance(struct admin *admin)
{
	while (admin->queue && !admin->under_way) {
		struct problem problem;
		int r;

		if (admin->stopping)
			r = busy(admin, &problem);
		else if (admin->queue->request.type == REQUEST_RELOAD)
			r = begin_reload(admin, &problem);
		else
			r = begin_change(admin, &problem);
		if (r > 0)
			admin->under_way = true;
		else
			finish(admin, r, &problem);
	}
}

void admin_submit(struct admin *admin, const struct request *request)
{
	struct queued *queued = admin->waiting < WAITING_MAX ? malloc(sizeof(*queued)) : nullptr;
	struct problem problem;

	if (!queued) {
		if (request->done)
			request->done(request, busy(admin, &problem), &problem);
		return;
	}
	*queued = (struct queued){ .request = *request, .expires_usec = USEC_NEVER };
	DL_APPEND(admin->queue, queued);
	admin->waiting++;
	advance(admin);
}

void admin_stop(struct admin *admin)
{
	uint64_t deadline_usec = now_usec() + EXIT_WAIT_USEC;
	struct problem problem;

	if (admin->stopping)
		return;
	admin->stopping = true;
	policy_loader_free(TAKE_PTR(admin->loader), deadline_usec);
	if (admin->under_way)
		state_file_abandon(admin->manager->state_file, deadline_usec);
	while (admin->queue)
		finish(admin, busy(admin, &problem), &problem);
}

int admin_new(struct manager *manager, struct admin **ret)
{
	_cleanup_free_ struct admin *admin = calloc(1, sizeof(*admin));
	int r;

	if (!admin)
		return -ENOMEM;
	admin->manager = manager;
	r = policy_loader_new(manager, &admin->loader);
	if (r < 0)
		return r;
	*ret = TAKE_PTR(admin);
	return 0;
}

void admin_free(struct admin *admin)
{
	if (admin)
		admin_stop(admin);
	free(admin);
}
