// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "daemon/manager.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>

#include "daemon/loop.h"
#include "daemon/policy-files.h"
#include "policy/address.h"

#define PUBLISH_RETRY_USEC USEC_PER_SEC

#define tell_watcher(m, what, ...)                                         \
	do {                                                               \
		if ((m)->watcher_ops)                                      \
			(m)->watcher_ops->what((m)->watcher, __VA_ARGS__); \
	} while (0)

static int publish_segment(struct manager *m, unsigned int number,
			   const struct table_segment *segment)
{
	int for_kernel = m->kernel_ops->publish(m->kernel, number, segment);

	return preload_hook_publish(m->preload, number, segment) ?: for_kernel;
}

/* The rules go last: they are what turns the hooks on. */
int manager_publish(struct manager *m)
{
	struct table_store *table = &m->config.table;
	bool retry = m->publish_error && now_usec() >= m->publish_retry_usec, tried = false;
	int error = 0;

	for (int number = SEGMENT_COUNT - 1; number >= 0 && m->started; number--) {
		int r;

		if (!table->dirty[number] && !(retry && m->unpublished[number])) {
			error = m->unpublished[number] ? m->publish_error : error;
			continue;
		}
		r = publish_segment(m, number, table_store_seal(table, number));
		m->unpublished[number] = r < 0;
		error = r < 0 ? r : error;
		tried = true;
	}
	if (error && !m->publish_error)
		log_error_errno(error, "Cannot publish the table, so connections get older values");
	if (error && tried)
		m->publish_retry_usec = now_usec() + PUBLISH_RETRY_USEC;
	m->publish_error = error;
	return error;
}

void manager_withdraw(struct manager *m)
{
	m->started = false;
	for (unsigned int number = 0; number < SEGMENT_COUNT; number++)
		(void)publish_segment(m, number, NULL);
}

struct reach manager_reach(const struct manager *m)
{
	struct kernel_status status = m->kernel_ops->status(m->kernel);

	return (struct reach){
		.kernel_cm = status.hook.usable && status.hook.cm,
		.kernel_qp = status.hook.usable && status.hook.qp,
		.kernel_backoff = status.hook.usable && status.hook.backoff,
		.paths = status.infiniband.listening,
		.observing = m->config.host[KEY_MODE] == MODE_OBSERVE,
	};
}

void manager_warn_unenforced(struct manager *m)
{
	struct reach reach = manager_reach(m);
	struct sentence text = reach_shortfall(&reach, reach.observing ? 0 : m->config.used_keys);

	if (text.text[0] && strcmp(text.text, m->unenforced.text) != 0)
		log_message(LOG_WARNING, MESSAGE_NOT_ENFORCED, "Without the kernel hook, %s.",
			    text.text);
	m->unenforced = text;
}

void manager_hooks_changed(struct manager *m)
{
	memset(m->config.table.dirty, true, sizeof(m->config.table.dirty));
	(void)manager_publish(m);
	manager_warn_unenforced(m);
}

static int put_in_force(struct manager *m, const struct target *target, struct problem *problem)
{
	int r;

	fabric_reconfigure(m->fabric);
	m->kernel_ops->configure(m->kernel);
	r = manager_publish(m);
	manager_warn_unenforced(m);
	tell_watcher(m, changed, target);
	if (r < 0)
		problem_set(
			problem, NOWHERE,
			"the change is accepted but not yet in force: cannot publish the table: %s",
			strerror(-r));
	return r < 0 ? -EIO : 0;
}

static void log_policy(const struct policy *policy)
{
	for (size_t i = 0; i < policy->warning_count; i++)
		log_warning("%s", policy->warnings[i].text);
	log_info("Loaded %zu rule%s from %zu file%s.", policy->rule_count - 1,
		 policy->rule_count == 2 ? "" : "s", policy->file_count,
		 policy->file_count == 1 ? "" : "s");
}

static int replace_policy(struct manager *m, struct problem *problem)
{
	_cleanup_(policy_freep) struct policy *policy = NULL;
	struct policy *old = m->config.policy;
	int r;

	r = policy_files_load(m->paths.policy_file, "", &policy, problem);
	if (r == 0 && config_set_policy(&m->config, policy) < 0)
		r = problem_out_of_memory(problem);
	if (r < 0) {
		m->refusal = *problem;
		log_message(LOG_ERR, MESSAGE_POLICY_REFUSED,
			    "The policy is refused, and the old one stays in force: %s",
			    problem->text);
		return r;
	}
	log_policy(policy);
	policy = old;
	m->refusal.text[0] = '\0';
	m->reloads++;
	tell_watcher(m, rules, old);
	return put_in_force(m, NULL, problem);
}

int manager_reload(struct manager *m, const char *caller, struct problem *problem)
{
	int r;

	log_info("Reloading for %s.", caller);
	(void)sd_notifyf(false, "RELOADING=1\nMONOTONIC_USEC=%" PRIu64, now_usec());
	r = replace_policy(m, problem);
	(void)sd_notify(false, "READY=1");
	return r;
}

static void record(struct manager *m, const char *caller, const char *what)
{
	struct sentence field = { "" };

	say(&field, "RDMATUNED_CALLER=%s", caller);
	(void)log_full(LOG_NOTICE, 0, ((const char *[]){ MESSAGE_OVERRIDE, field.text, NULL }),
		       "%s %s.", caller, what);
	m->fabric->unsaved = true;
	state_file_poke(m->state_file, true);
}

static void say_target(struct sentence *out, const struct target *target)
{
	if (!target)
		say(out, "every rule and peer");
	else if (target->rule[0])
		say(out, "rule \"%s\"", target->rule);
	else
		say(out, "peer %s", address_format(&target->address).text);
}

int manager_override(struct manager *m, const struct target *target, const struct changes *changes,
		     uint64_t duration_usec, const char *caller, struct problem *problem)
{
	uint64_t expires_usec = duration_usec && duration_usec < USEC_NEVER / 2
					? now_usec() + duration_usec
					: USEC_NEVER;
	struct sentence what = { "set" };
	int r;

	r = config_override(&m->config, target, changes, expires_usec, problem);
	if (r < 0)
		return r;
	for (int key = 0; key < KEY_COUNT; key++)
		if (changes->mask & 1U << key)
			say(&what, " %s=%s", keys[key].name,
			    key_format(&keys[key], changes->value[key]).text);
	say(&what, " on ");
	say_target(&what, target);
	if (expires_usec != USEC_NEVER)
		say(&what, " for %s", format_usec(duration_usec).text);
	record(m, caller, what.text);
	return put_in_force(m, target, problem);
}

static int took_back(struct manager *m, int count, const char *kind, const struct target *target,
		     const char *caller, struct problem *problem)
{
	struct sentence what = { "" };

	if (count <= 0)
		return count < 0 ? problem_out_of_memory(problem) : 0;
	say(&what, "took back %d %s value%s of ", count, kind, count == 1 ? "" : "s");
	say_target(&what, target);
	record(m, caller, what.text);
	return put_in_force(m, target, problem) ?: count;
}

int manager_revert(struct manager *m, const struct target *target, const char *caller,
		   struct problem *problem)
{
	return took_back(m, config_revert(&m->config, target), "overridden", target, caller,
			 problem);
}

int manager_forget(struct manager *m, const struct address *address, const char *caller,
		   struct problem *problem)
{
	const struct peer *peer = address ? manager_find_peer(m, address, "") : NULL;
	struct target target = target_of_peer(peer ? &peer->key.address : address ?: &(struct address){ 0 });

	return took_back(m, fabric_forget(m->fabric, address ? &target.address : NULL), "learned",
			 address ? &target : NULL, caller, problem);
}

void manager_freeze(struct manager *m, bool frozen, const char *caller)
{
	struct target defaults = target_of_rule(DEFAULTS_NAME);

	fabric_freeze(m->fabric, frozen);
	record(m, caller, frozen ? "froze adaptation" : "thawed adaptation");
	tell_watcher(m, changed, &defaults);
}

void manager_catch_up(struct manager *m)
{
	m->kernel_ops->catch_up(m->kernel);
	fabric_tick(m->fabric, now_usec());
}

static uint64_t last_used_usec(const struct peer *peer)
{
	return MAX(MAX(peer->answered_usec, peer->checked_usec), peer_trouble(peer)->failed_usec);
}

struct peer *manager_find_peer(const struct manager *m, const struct address *address,
			       const char *device)
{
	struct address gid = *address;
	struct peer *best = NULL;
	struct port *port;

	(void)m->kernel_ops->gid_of_ip(m->kernel, address, &gid);
	LL_FOREACH(m->fabric->ports, port) {
		struct peer *peer =
			peer_find(m->fabric, port, &gid) ?: peer_find(m->fabric, port, address);

		if (peer && (!device[0] || strcmp(device, port->device) == 0) &&
		    (!best || last_used_usec(peer) > last_used_usec(best)))
			best = peer;
	}
	return best;
}

static int on_timer(sd_event_source *source, uint64_t usec, void *userdata)
{
	struct manager *m = userdata;
	struct problem problem;
	uint64_t now = now_usec();

	fabric_tick(m->fabric, now);
	(void)took_back(m, config_expire(&m->config, now), "overridden", NULL, "Expiry", &problem);
	return 0;
}

static int before_sleep(sd_event_source *source, void *userdata)
{
	struct manager *m = userdata;
	uint64_t deadline_usec = MIN(fabric_deadline(m->fabric), m->config.deadline_usec);

	if (manager_publish(m) < 0)
		deadline_usec = MIN(deadline_usec, m->publish_retry_usec);
	state_file_poke(m->state_file, false);
	return sd_event_source_set_time(source, deadline_usec);
}

static int send_probe(void *userdata, const struct peer *peer, mtu_code_t size, uint32_t inquiry)
{
	struct manager *m = userdata;

	return m->kernel_ops->probe(m->kernel, peer, size, inquiry);
}

static void on_notice(void *userdata, const struct port *port, const struct peer *peer,
		      const struct moment *moment)
{
	struct manager *m = userdata;

	journal_notice(&m->journal, m->fabric, port, peer, moment);
	tell_watcher(m, notice, port, peer, moment);
}

static void on_listed(void *userdata, const struct peer *peer, bool listed)
{
	tell_watcher((struct manager *)userdata, listed, peer, listed);
}

static void on_preload_report(void *userdata, const struct hook_report *report, uid_t uid)
{
	struct manager *m = userdata;

	m->kernel_ops->report(m->kernel, report, uid == 0);
}

static int take_folders(struct manager *m)
{
	const char *runtime = m->paths.runtime_directory;

	umask(0022);
	if (mkdir(m->paths.state_directory, 0700) < 0 && errno != EEXIST)
		log_warning_errno(errno, "Cannot make %s", m->paths.state_directory);
	if (mkdir(runtime, 0755) < 0 && errno != EEXIST)
		return log_error_errno(errno, "Cannot make %s", runtime);
	return 0;
}

/* Anyone who can open a file can lock it, so the lock is not on the folder itself. */
static int take_lock(struct manager *m)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/lock", m->paths.runtime_directory);
	m->lock_fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
	if (m->lock_fd < 0)
		return log_error_errno(errno, "Cannot open %s", path);
	if (flock(m->lock_fd, LOCK_EX | LOCK_NB) < 0) {
		log_error("Another rdmatuned is running: it holds %s.", path);
		return -EBUSY;
	}
	return 0;
}

int manager_new(sd_event *event, const struct manager_paths *paths, struct policy *policy,
		struct manager **ret)
{
	static const struct fabric_ops ops = { send_probe, on_notice, on_listed };
	_cleanup_(manager_freep) struct manager *m = calloc(1, sizeof(*m));
	int r;

	if (m)
		*m = (struct manager){ event, *paths, .lock_fd = -1 };
	if (!m || config_set_policy(&m->config, policy) < 0) {
		policy_free(policy);
		return log_error_errno(ENOMEM, "Cannot start");
	}
	journal_init(&m->journal);
	r = take_folders(m) ?: take_lock(m);
	if (r < 0)
		return r;
	log_policy(policy);

	r = fabric_new(&m->config, &ops, m, &m->fabric);
	r = r ?: state_file_new(event, paths->state_directory, m->fabric, &m->state_file);
	r = r
		    ?: preload_hook_new(event, paths->runtime_directory, on_preload_report, m,
					&m->preload);
	r = r ?: timer_new(event, &m->timer, on_timer, m);
	r = r ?: sd_event_source_set_prepare(m->timer, before_sleep);
	r = r ?: sd_event_source_set_enabled(m->timer, SD_EVENT_ON);
	if (r < 0)
		return log_error_errno(r, "Cannot start");
	*ret = TAKE_PTR(m);
	return 0;
}

int manager_start(struct manager *m)
{
	fabric_tick(m->fabric, now_usec());
	fabric_reconfigure(m->fabric);
	m->kernel_ops->configure(m->kernel);
	m->started = true;
	manager_hooks_changed(m);
	return m->publish_error;
}

void manager_free(struct manager *m)
{
	if (!m)
		return;
	sd_event_source_disable_unref(m->timer);
	preload_hook_free(m->preload);
	state_file_free(m->state_file);
	fabric_free(m->fabric);
	config_deinit(&m->config);
	closep(&m->lock_fd);
	free(m);
}
