// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * A load reads the files, parses them, looks up their host names, compiles the rules and stores a
 * copy of the files, all on the worker. A reload also gives both hooks the new rules
 * there, to be kept aside. The loop only swaps the results in. The old policy and the old
 * file go back to the worker, since even freeing them takes milliseconds for 100,000 rules.
 *
 * A policy with host names is loaded again from time to time, from the texts in force and not from
 * the files, which someone may be editing. It is swapped in only if an address has changed.
 */
#include "daemon/policy-loader.h"

#include <assert.h>

#include "base/file.h"
#include "daemon/host-names.h"
#include "daemon/policy-copy.h"
#include "sources/loop.h"
#include "sources/worker.h"

static constexpr uint64_t REFRESH_RETRY_USEC = USEC_PER_MINUTE;

enum load_source : uint8_t {
	FROM_FILES,
	FROM_COPY,
	FROM_TEXTS_IN_FORCE,
};

struct policy_loader {
	struct manager *manager;
	struct worker *worker;
	sd_event_source *refresh_timer;
	struct policy_texts texts; /* in force, if they have host names and no refresh has them */
	policy_loaded_fn loaded;
	void *userdata;
};

struct load {
	struct policy_loader *loader; /* for the loop only */
	enum load_source source;
	struct manager_paths paths;
	const struct kernel_ops *kernel_ops; /* null at the first load */
	struct policy_texts texts;
	struct config_draft *draft;
	char staged[PATH_MAX]; /* the file with the draft's rules, or empty */
	struct host_names_result names;
	int error, copy_error;
	struct problem problem;
};

static void load_free(void *data)
{
	struct load *load = data;

	config_draft_free(load->draft);
	policy_texts_deinit(&load->texts);
	free(load);
}

DEFINE_CLEANUP(struct load *, load_free)

static struct load *load_new(struct policy_loader *loader, enum load_source source)
{
	_cleanup_(load_freep) struct load *load = calloc(1, sizeof(*load));

	if (!load)
		return nullptr;
	load->loader = loader;
	load->source = source;
	load->paths = loader->manager->paths;
	load->kernel_ops = loader->manager->kernel_ops;
	load->draft = config_draft_new(&loader->manager->config);
	return load->draft ? TAKE_PTR(load) : nullptr;
}

static int read_texts(struct load *load)
{
	int r;

	if (load->source == FROM_FILES)
		return policy_files_read(load->paths.policy_file, "", &load->texts, &load->problem);
	r = load->source == FROM_COPY ? policy_copy_read(load->paths.state_directory, &load->texts)
				      : 0;
	if (r < 0)
		problem_set(&load->problem, NOWHERE, "%s", strerror(-r));
	return r;
}

static int compile(struct load *load)
{
	_cleanup_(policy_freep) struct policy *policy = nullptr;
	int r;

	r = read_texts(load);
	if (r < 0)
		return r;
	r = policy_from_texts(&load->texts, &policy, &load->problem);
	if (r < 0)
		return r;
	r = host_names_bind(policy, load->paths.state_directory, &load->names, &load->problem);
	if (r < 0)
		return r;
	r = config_draft_compile(load->draft, TAKE_PTR(policy));
	return r < 0 ? problem_out_of_memory(&load->problem) : 0;
}

static void load_run(void *data)
{
	struct load *load = data;

	load->error = compile(load);
	if (load->error == 0 && load->source == FROM_FILES)
		load->copy_error = policy_copy_write(load->paths.state_directory, &load->texts);
}

/* If this fails, the loop tries to write the file itself, and reports why it cannot. */
static void stage_rules(struct load *load)
{
	const struct table_segment *rules = config_draft_rules(load->draft);

	load->kernel_ops->stage(rules);
	snprintf(load->staged, sizeof(load->staged), "%s/rules.next",
		 load->paths.runtime_directory);
	if (file_replace(load->staged, rules, table_segment_size(rules->count), 0644, false) < 0)
		load->staged[0] = '\0';
}

static void reload_run(void *data)
{
	struct load *load = data;

	load_run(load);
	if (load->error == 0)
		stage_rules(load);
}

static void log_load(const struct load *load)
{
	const struct policy *policy = config_draft_policy(load->draft);
	const char *directory = load->paths.state_directory;

	for (size_t i = 0; i < policy->warning_count; i++)
		log_warning("%s", policy->warnings[i].text);
	if (load->copy_error)
		log_warning_errno(load->copy_error, "Cannot write %s/" POLICY_COPY_FILE, directory);
	if (load->names.store_error)
		log_warning_errno(load->names.store_error,
				  "Cannot store the addresses of host names in %s", directory);
	if (load->source == FROM_TEXTS_IN_FORCE)
		log_info("The addresses of the policy's host names have changed.");
	else
		log_info("Loaded %zu rule%s from %zu file%s.", policy->rule_count - 1,
			 policy->rule_count == 2 ? "" : "s", policy->file_count,
			 policy->file_count == 1 ? "" : "s");
}

static void keep_for_refresh(struct load *load, uint64_t after_usec)
{
	struct policy_loader *loader = load->loader;

	policy_texts_deinit(&loader->texts);
	timer_set(loader->refresh_timer, after_usec ? now_usec() + after_usec : USEC_NEVER);
	if (!after_usec)
		return;
	loader->texts = load->texts;
	load->texts = (struct policy_texts){};
}

static void discard_run(void *data)
{
	struct load *old = data;

	config_draft_free(TAKE_PTR(old->draft));
	policy_texts_deinit(&old->texts);
	old->texts = (struct policy_texts){};
	if (old->staged[0])
		(void)unlink(old->staged);
}

/* Moves what is slow to free into a load of its own, for the worker. */
static void discard(struct load *load)
{
	static const struct work_ops ops = { .run = discard_run, .free = load_free };
	struct load *old = malloc(sizeof(*old));

	if (!old)
		return;
	*old = *load;
	load->draft = nullptr;
	load->texts = (struct policy_texts){};
	(void)worker_submit(load->loader->worker, &ops, old);
}

static int adopt(struct load *load)
{
	int r;

	log_load(load);
	r = manager_adopt_policy(load->loader->manager, load->draft,
				 load->staged[0] ? load->staged : nullptr, &load->problem);
	if (r != -ENOMEM)
		keep_for_refresh(load, load->names.refresh_usec);
	discard(load);
	return r;
}

static void refuse(struct manager *m, const struct problem *problem, const char *instead)
{
	manager_set_refusal(m, problem);
	log_message(LOG_ERR, MESSAGE_POLICY_REFUSED, "The policy is refused, and %s: %s", instead,
		    problem->text);
}

static void reload_done(void *data)
{
	struct load *load = data;
	struct policy_loader *loader = load->loader;
	int r = load->error;

	if (r < 0) {
		refuse(loader->manager, &load->problem, "the old one stays in force");
		r = r == -ENOMEM ? r : -EINVAL;
	} else {
		manager_set_refusal(loader->manager, nullptr);
		r = adopt(load);
	}
	TAKE_PTR(loader->loaded)(loader->userdata, r, &load->problem);
}

int policy_loader_reload(struct policy_loader *loader, policy_loaded_fn loaded, void *userdata)
{
	static const struct work_ops ops = { reload_run, reload_done, load_free };
	struct load *load = load_new(loader, FROM_FILES);
	int r = load ? worker_submit(loader->worker, &ops, load) : -ENOMEM;

	assert(!loader->loaded);
	if (r < 0)
		return r;
	loader->loaded = loaded;
	loader->userdata = userdata;
	return 0;
}

static void refresh_done(void *data)
{
	struct load *load = data;

	if (load->error < 0) {
		log_warning("Cannot look up the policy's host names again: %s", load->problem.text);
		keep_for_refresh(load, REFRESH_RETRY_USEC);
	} else if (load->names.changed) {
		(void)adopt(load);
	} else {
		keep_for_refresh(load, load->names.refresh_usec);
	}
}

/* It must not follow a reload on the worker, or it would bring the old policy back. */
static int on_refresh_timer(sd_event_source *source, uint64_t usec, void *userdata)
{
	static const struct work_ops ops = { load_run, refresh_done, load_free };
	struct policy_loader *loader = userdata;
	struct load *load = loader->loaded ? nullptr : load_new(loader, FROM_TEXTS_IN_FORCE);
	int r;

	if (!load) {
		timer_set(source, now_usec() + REFRESH_RETRY_USEC);
		return 0;
	}
	load->texts = loader->texts;
	loader->texts = (struct policy_texts){};
	r = worker_submit(loader->worker, &ops, load);
	if (r < 0)
		log_warning_errno(r, "Host names will not be looked up again before a reload");
	return 0;
}

static int load_now(struct policy_loader *loader, enum load_source source, struct problem *problem)
{
	_cleanup_(load_freep) struct load *load = load_new(loader, source);
	int r;

	if (!load)
		return problem_out_of_memory(problem);
	load_run(load);
	r = load->error < 0 ? load->error : adopt(load);
	*problem = load->problem;
	return r;
}

static int load_first(struct policy_loader *loader)
{
	struct problem problem, copy_problem;
	int r;

	r = load_now(loader, FROM_FILES, &problem);
	if (r >= 0 || r == -ENOMEM)
		return r;
	r = load_now(loader, FROM_COPY, &copy_problem);
	if (r == -ENOMEM)
		return r;
	if (r < 0 && r != -ENOENT)
		log_warning("Cannot load the last good policy from %s/" POLICY_COPY_FILE ": %s",
			    loader->manager->paths.state_directory, copy_problem.text);
	refuse(loader->manager, &problem,
	       r < 0 ? "the defaults are in force" : "the last good one is in force");
	return 0;
}

int policy_loader_new(struct manager *manager, struct policy_loader **ret)
{
	struct policy_loader *loader = calloc(1, sizeof(*loader));
	int r;

	if (!loader)
		return -ENOMEM;
	loader->manager = manager;
	r = timer_new(manager->event, &loader->refresh_timer, on_refresh_timer, loader);
	if (r >= 0)
		r = worker_new(manager->event, "policy", 1, &loader->worker);
	if (r >= 0)
		r = load_first(loader);
	if (r < 0) {
		policy_loader_free(loader, 0);
		return r;
	}
	*ret = loader;
	return 0;
}

void policy_loader_free(struct policy_loader *loader, uint64_t deadline_usec)
{
	if (!loader)
		return;
	if (loader->loaded)
		(void)worker_wait(loader->worker, deadline_usec);
	worker_free(loader->worker);
	sd_event_source_disable_unref(loader->refresh_timer);
	policy_texts_deinit(&loader->texts);
	free(loader);
}
