// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * The policy in force.
 *
 * A config holds a finished policy, which never changes, and the overrides that were set at run
 * time. It keeps both compiled in the daemon's copy of the table. A rule's entry there has all
 * that the rule inherits, with the overrides of the rule and of the defaults folded in. A peer's
 * override is an entry of its own, because which rule lies under it depends on the connection.
 *
 * An override is stored only if every rule and peer that it bears on still passes the checks that
 * a file gets. A reload or an expiry can leave a conflict all the same. Neither is refused for it,
 * and the arithmetic in tuning.c then lets fail_within win.
 */
#include "policy/config.h"

#define BIT(key) (1U << (key))
#define RULE_KEYS (BIT(RULE_KEY_COUNT) - 1)

/* The config as it is, or as it would be if @candidate replaced its target's override. */
struct view {
	const struct config *config;
	const struct override *candidate;
};

struct target target_of_rule(const char *name)
{
	struct target target = {};

	memcpy(target.rule, name, strnlen(name, POLICY_NAME_MAX));
	return target;
}

struct target target_of_peer(const struct address *address)
{
	return (struct target){ .address = *address };
}

/* As a hash key. */
static unsigned int target_size(const struct target *target)
{
	return offsetof(struct target, rule) + strlen(target->rule);
}

static struct override *find_override(const struct config *config, const struct target *target)
{
	struct override *override;

	HASH_FIND(hh, config->overrides, target, target_size(target), override);
	return override;
}

static const struct override *view_override(const struct view *view, const struct target *target)
{
	if (view->candidate &&
	    memcmp(&view->candidate->target, target, target_size(target) + 1) == 0)
		return view->candidate;
	return find_override(view->config, target);
}

bool config_has_override(const struct config *config, const struct target *target)
{
	return find_override(config, target);
}

static struct override empty_override(const struct target *target)
{
	struct override override = { .target = *target };

	for (int key = 0; key < KEY_COUNT; key++)
		override.value[key] = VALUE_UNSET;
	return override;
}

static void override_to_settings(const struct override *override, struct settings *layer)
{
	for (int key = 0; key < RULE_KEY_COUNT; key++)
		layer->key[key] = (struct setting){ override->value[key] };
}

static void overlay(const struct override *override, struct settings *settings)
{
	struct settings layer;

	if (!override)
		return;
	override_to_settings(override, &layer);
	settings_overlay(settings, &layer);
}

void config_overlay(const struct config *config, const struct target *target,
		    struct settings *settings)
{
	overlay(find_override(config, target), settings);
}

static void overlay_rule(const struct view *view, const struct rule *rule,
			 struct settings *settings)
{
	settings_overlay(settings, &rule->settings);
	if (view->candidate || view->config->overrides) {
		struct target target = target_of_rule(rule->name);

		overlay(view_override(view, &target), settings);
	}
}

static void rule_settings(const struct view *view, const struct rule *rule, struct settings *ret)
{
	settings_init(ret);
	overlay_rule(view, view->config->policy->rules[0], ret);
	if (rule->index)
		overlay_rule(view, rule, ret);
}

void config_rule_settings(const struct config *config, const struct rule *rule,
			  struct settings *ret)
{
	rule_settings(&(struct view){ config }, rule, ret);
}

static bool is_overridden(const struct settings *settings, enum key key)
{
	return settings->key[key].value != VALUE_UNSET && !settings->key[key].place.file;
}

static struct tuning rule_tuning(const struct view *view, const struct rule *rule,
				 const struct settings *defaults, uint32_t *used_keys)
{
	struct settings settings = *defaults, own;
	struct tuning tuning;

	overlay_rule(view, rule, &settings);
	*used_keys |= settings_keys_used(&settings);
	tuning = settings_to_tuning(&settings);

	/*
	 * An override outranks what was learned, and without its bound a learned value has no
	 * effect.
	 */
	if (is_overridden(&settings, KEY_SURVIVE))
		tuning.survive_max_ms = 0;
	if (is_overridden(&settings, KEY_CONNECT_TIMEOUT) ||
	    is_overridden(&settings, KEY_CONNECT_RETRIES))
		tuning.connect_max_ms = 0;

	if (rule->names_service && tuning.rnr_retry != CODE_UNSET) {
		settings_init(&own);
		overlay_rule(view, rule, &own);
		if (own.key[KEY_RNR_RETRY].value != VALUE_UNSET)
			tuning.flags |= TUNING_RAISES_ZERO_RNR;
	}
	return tuning;
}

static void host_settings(const struct view *view, uint64_t *host)
{
	const struct target defaults = target_of_rule(DEFAULTS_NAME);
	const struct override *override = view_override(view, &defaults);

	for (int key = RULE_KEY_COUNT; key < KEY_COUNT; key++) {
		bool overridden = override && override->value[key] != VALUE_UNSET;

		host[key] =
			overridden ? override->value[key] : view->config->policy->host[key].value;
	}
	if (host[KEY_QUERY_WINDOW] == VALUE_UNSET)
		host[KEY_QUERY_WINDOW] =
			MIN(keys[KEY_QUERY_WINDOW].default_value, host[KEY_QUERY_WINDOW_MAX]);
	for (int key = RULE_KEY_COUNT; key < KEY_COUNT; key++)
		if (host[key] == VALUE_UNSET && !keys[key].default_text)
			host[key] = keys[key].default_value;

	/* These defaults follow from other settings. */
	if (host[KEY_QUERY_WINDOW_MAX] == VALUE_UNSET)
		host[KEY_QUERY_WINDOW_MAX] = host[KEY_QUERY_WINDOW];
	if (host[KEY_QUERY_WIDEN_AFTER] == VALUE_UNSET)
		host[KEY_QUERY_WIDEN_AFTER] =
			usec_mul(host[KEY_QUERY_TIMEOUT], MAX(host[KEY_QUERY_RETRIES], 1));
}

static uint32_t keys_used_by(const struct override *override)
{
	struct settings layer;

	override_to_settings(override, &layer);
	return settings_keys_used(&layer);
}

static void recount_used_keys(struct config *config)
{
	config->used_keys = config->keys_used_by_rules;
	for (const struct override *o = config->overrides; o; o = o->hh.next)
		if (!o->target.rule[0])
			config->used_keys |= keys_used_by(o);
}

/* It cannot fail for a peer that has an entry already. */
static int compile_peer(struct config *config, const struct override *override)
{
	struct table_entry entry = { { override->target.address, .kind = KIND_OVERRIDE } };
	struct settings layer;

	override_to_settings(override, &layer);
	entry.tuning = settings_to_tuning(&layer);
	return table_store_set(&config->table, &entry);
}

/* For the devices that the daemon cannot see, such as those in a pod's namespace. */
static int compile_drivers(struct table_store *table, const struct policy *policy)
{
	for (int driver = DRIVER_OTHER + 1; driver < DRIVER_COUNT; driver++) {
		struct table_entry entry = { { .device = driver_table[driver].kernel_id,
					       .kind = KIND_DRIVER } };

		entry.traits = policy->drivers[driver];
		if (!driver_table[driver].least_hw_ver && table_store_set(table, &entry) < 0)
			return -ENOMEM;
	}
	return 0;
}

/* What follows from a policy and the overrides of its rules. */
struct compiled {
	struct table_segment *rules;
	uint64_t host[KEY_COUNT];
	uint32_t used_keys;
};

/* A reload can leave a window wider than an overridden maximum. */
static void compile_host(const struct config *config, uint64_t *host)
{
	host_settings(&(struct view){ config }, host);
	host[KEY_QUERY_WINDOW_MAX] = MAX(host[KEY_QUERY_WINDOW_MAX], host[KEY_QUERY_WINDOW]);
}

static int compile_rules(const struct config *config, struct compiled *ret)
{
	const struct policy *policy = config->policy;
	_cleanup_free_ struct table_segment *rules =
		calloc(1, table_segment_size(policy->match_count));
	_cleanup_free_ struct tuning *tunings = calloc(policy->rule_count, sizeof(*tunings));
	const struct view view = { config };
	struct settings defaults;

	if (!rules || !tunings)
		return -ENOMEM;
	rule_settings(&view, policy->rules[0], &defaults);
	ret->used_keys = 0;
	for (size_t i = 0; i < policy->rule_count; i++)
		tunings[i] = rule_tuning(&view, policy->rules[i], &defaults, &ret->used_keys);
	for (size_t i = 0; i < policy->match_count; i++) {
		rules->entries[i].key = policy->matches[i].key;
		rules->entries[i].rule = policy->matches[i].rule->index;
		rules->entries[i].tuning = tunings[rules->entries[i].rule];
	}

	compile_host(config, ret->host);
	rules->count = policy->match_count;
	rules->flags = ret->host[KEY_MODE] == MODE_OBSERVE ? TABLE_OBSERVE : 0;
	table_rules_finish(rules);
	ret->rules = TAKE_PTR(rules);
	return 0;
}

/* Leaves the old rules in @compiled. */
static void swap_in(struct config *config, struct compiled *compiled)
{
	compiled->rules = table_store_swap_rules(&config->table, compiled->rules);
	memcpy(config->host, compiled->host, sizeof(config->host));
	config->keys_used_by_rules = compiled->used_keys;
	config->generation++;
	recount_used_keys(config);
}

static int recompile_rules(struct config *config)
{
	struct compiled compiled = {};

	if (compile_rules(config, &compiled) < 0)
		return -ENOMEM;
	swap_in(config, &compiled);
	free(compiled.rules);
	return 0;
}

int config_compile(struct config *config)
{
	for (const struct override *o = config->overrides; o; o = o->hh.next)
		if (!o->target.rule[0] && compile_peer(config, o) < 0)
			return -ENOMEM;
	if (compile_drivers(&config->table, config->policy) < 0)
		return -ENOMEM;
	return recompile_rules(config);
}

int config_set_policy(struct config *config, struct policy *policy)
{
	struct policy *old = config->policy;
	int r;

	config->policy = policy;
	r = config_compile(config);
	if (r < 0)
		config->policy = old;
	return r;
}

struct table_answer config_lookup(const struct config *config, const struct table_query *query)
{
	struct table_answer answer = { TUNING_UNSET, TRAITS_UNKNOWN };

	(void)table_store_lookup(&config->table, query, &answer);
	return answer;
}

bool config_needs_paths(const struct config *config)
{
	bool needed = config->policy->has_paths || config->policy->adapter_count;

	for (int key = 0; key < RULE_KEY_COUNT; key++)
		needed |= config->used_keys & BIT(key) && keys[key].enforcers & IN_PATHS;
	return needed && config->host[KEY_MODE] == MODE_ENFORCE;
}

static int need_override(struct config *config, const struct target *target, struct override **ret)
{
	struct override *override = find_override(config, target);

	if (!override) {
		if (HASH_COUNT(config->overrides) >= OVERRIDES_MAX)
			return -E2BIG;
		override = malloc(sizeof(*override));
		if (!override)
			return -ENOMEM;
		*override = empty_override(target);
		HASH_ADD(hh, config->overrides, target, target_size(target), override);
		if (!override->hh.tbl) {
			free(override);
			return -ENOMEM;
		}
	}
	*ret = override;
	return 0;
}

/* Frees an override that holds nothing any more. Returns whether it did. */
static bool prune(struct config *config, struct override *override)
{
	const struct table_key key = { override->target.address, .kind = KIND_OVERRIDE };

	for (int i = 0; i < KEY_COUNT; i++)
		if (override->value[i] != VALUE_UNSET)
			return false;
	if (!override->target.rule[0])
		table_store_remove(&config->table, &key);
	HASH_DEL(config->overrides, override);
	free(override);
	return true;
}

static int check_rule(const struct view *view, const struct rule *rule, const struct override *peer,
		      struct problem *problem)
{
	struct settings settings;

	rule_settings(view, rule, &settings);
	overlay(peer, &settings);
	return settings_check(&settings, view->config->policy->drivers, problem) < 0 ? -EINVAL : 0;
}

struct rule_search {
	const struct config *config;
	struct table_query query;
	config_rule_fn visit;
	void *userdata;
};

/* An entry that wins for any connection also wins for the one that has just what it asks for. */
static int try_entry(void *userdata, const struct table_entry *entry)
{
	const struct rule_search *search = userdata;
	const struct config *config = search->config;
	struct table_query query = search->query;
	struct table_layers layers;

	query.service = entry->key.service ?: query.service;
	query.device = query.device ?: entry->key.device;
	query.port = query.port ?: entry->key.port;
	if (!table_find_layers(table_store_segment, (void *)&config->table, &query, &layers) ||
	    layers.rule != entry)
		return 0;
	return search->visit(search->userdata, config->policy->rules[entry->rule], &query);
}

int config_each_rule_of(const struct config *config, const struct table_query *query,
			config_rule_fn visit, void *userdata)
{
	struct rule_search search = { config, *query, visit, userdata };
	struct table_layers layers;

	/* This adds the peer's other names. */
	(void)table_find_layers(table_store_segment, (void *)&config->table, &search.query,
				&layers);
	return table_store_each_covering(&config->table, &search.query, try_entry, &search);
}

struct peer_check {
	const struct view *view;
	const struct override *peer;
	const struct rule *only; /* NULL for every rule */
	struct problem *problem;
};

static int check_peer_under(void *userdata, const struct rule *rule,
			    const struct table_query *query)
{
	const struct peer_check *check = userdata;
	struct problem inner;

	if ((check->only && rule != check->only) ||
	    check_rule(check->view, rule, check->peer, &inner) == 0)
		return 0;
	if (check->peer != check->view->candidate)
		return problem_set(check->problem, NOWHERE, "for %s: %s",
				   address_format(&check->peer->target.address).text, inner.text);
	if (query->service || query->device)
		return problem_set(check->problem, NOWHERE, "under rule \"%s\": %s", rule->name,
				   inner.text);
	*check->problem = inner;
	return -EINVAL;
}

/* A peer's override holds for every service and device, so it must go with each of its rules. */
static int check_peer(const struct view *view, const struct override *peer, const struct rule *only,
		      struct problem *problem)
{
	const struct address *address = &peer->target.address;
	const struct table_query query = { *address, .infiniband = !address_is_ipv4(address),
					   .cm = true };

	return config_each_rule_of(view->config, &query, check_peer_under,
				   &(struct peer_check){ view, peer, only, problem });
}

/* The overridden peers that inherit from @rule. */
static int check_peers_of(const struct view *view, const struct rule *rule, struct problem *problem)
{
	for (const struct override *o = view->config->overrides; o; o = o->hh.next)
		if (!o->target.rule[0] &&
		    check_peer(view, o, rule->index ? rule : nullptr, problem) < 0)
			return -EINVAL;
	return 0;
}

/* The rules, which all inherit from the defaults. */
static int check_inheritors(const struct view *view, struct problem *problem)
{
	const struct policy *policy = view->config->policy;
	struct settings defaults;
	struct problem inner;

	rule_settings(view, policy->rules[0], &defaults);
	for (size_t i = 1; i < policy->rule_count; i++) {
		struct settings settings = defaults;

		overlay_rule(view, policy->rules[i], &settings);
		if (settings_check(&settings, policy->drivers, &inner) < 0)
			return problem_set(problem, NOWHERE, "for rule \"%s\": %s",
					   policy->rules[i]->name, inner.text);
	}
	return 0;
}

static int check_host(const struct view *view, struct problem *problem)
{
	uint64_t host[KEY_COUNT];

	host_settings(view, host);
	return settings_check_window(&(struct setting){ host[KEY_QUERY_WINDOW] },
				     &(struct setting){ host[KEY_QUERY_WINDOW_MAX] }, problem);
}

static int check_candidate(const struct view *view, uint32_t changed, struct problem *problem)
{
	const struct override *candidate = view->candidate;
	const struct rule *rule = policy_find_rule(view->config->policy, candidate->target.rule);
	struct settings layer;

	override_to_settings(candidate, &layer);
	if (settings_check_layer(&layer, problem) < 0)
		return -EINVAL;
	if (!rule)
		return check_peer(view, candidate, nullptr, problem);
	if (!rule->index && check_host(view, problem) < 0)
		return -EINVAL;
	/* A conflict that a reload or an expiry left must not stand in the way of mode=observe. */
	if (!(changed & RULE_KEYS))
		return 0;
	if (check_rule(view, rule, nullptr, problem) < 0)
		return -EINVAL;
	if (!rule->index && check_inheritors(view, problem) < 0)
		return -EINVAL;
	return check_peers_of(view, rule, problem);
}

static int check_changes(const struct config *config, const struct target *target,
			 const struct changes *changes, struct problem *problem)
{
	if (target->rule[0] && !policy_find_rule(config->policy, target->rule))
		return problem_set(problem, NOWHERE, "there is no rule named \"%s\"", target->rule);
	for (int key = 0; key < KEY_COUNT; key++) {
		if (!(changes->mask & BIT(key)))
			continue;
		if (!(BIT(key) & RULE_KEYS) && strcmp(target->rule, DEFAULTS_NAME) != 0)
			return problem_set(problem, NOWHERE,
					   "%s holds for the whole host; set it on \"%s\"",
					   keys[key].name, DEFAULTS_NAME);
		if (changes->value[key] != VALUE_UNSET &&
		    key_check(&keys[key], changes->value[key], NOWHERE, problem) < 0)
			return -EINVAL;
	}
	return 0;
}

static void apply_changes(struct override *override, const struct changes *changes,
			  uint64_t expires_usec)
{
	for (int key = 0; key < KEY_COUNT; key++) {
		int rival = settings_rival(key);

		if (!(changes->mask & BIT(key)))
			continue;
		override->value[key] = changes->value[key];
		override->expires_usec[key] = expires_usec;
		if (rival >= 0 && changes->value[key] != VALUE_UNSET &&
		    !(changes->mask & BIT(rival)))
			override->value[rival] = VALUE_UNSET;
	}
}

int config_check_override(const struct config *config, const struct target *target,
			  const struct changes *changes, uint64_t expires_usec,
			  struct override *ret, struct problem *problem)
{
	const struct override *old = find_override(config, target);
	struct override candidate = old ? *old : empty_override(target);

	if (check_changes(config, target, changes, problem) < 0)
		return -EINVAL;
	if (!old && HASH_COUNT(config->overrides) >= OVERRIDES_MAX)
		return problem_set(
			problem, NOWHERE,
			"more than %d overrides; that is the limit, so write rules instead",
			OVERRIDES_MAX);
	apply_changes(&candidate, changes, expires_usec);
	if (check_candidate(&(struct view){ config, &candidate }, changes->mask, problem) < 0)
		return -EINVAL;
	*ret = candidate;
	return 0;
}

static int compile_change(struct config *config, const struct override *override, uint32_t changed)
{
	if (!override->target.rule[0])
		return compile_peer(config, override);
	if (changed & (RULE_KEYS | BIT(KEY_MODE)))
		return recompile_rules(config);
	/* The table has none of the host's other settings. */
	compile_host(config, config->host);
	config->generation++;
	return 0;
}

int config_override(struct config *config, const struct target *target,
		    const struct changes *changes, uint64_t expires_usec, struct problem *problem)
{
	struct override *override, before, after;
	int r;

	r = config_check_override(config, target, changes, expires_usec, &after, problem);
	if (r < 0)
		return r;
	if (need_override(config, target, &override) < 0)
		return problem_out_of_memory(problem);

	before = *override;
	after.hh = override->hh;
	*override = after;
	config->deadline_usec = MIN(config->deadline_usec, expires_usec);
	r = compile_change(config, override, changes->mask);
	if (r < 0)
		*override = before;
	if (keys_used_by(&before) & ~keys_used_by(override))
		recount_used_keys(config);
	else if (!target->rule[0])
		config->used_keys |= keys_used_by(override);
	prune(config, override);
	return r < 0 ? problem_out_of_memory(problem) : 0;
}

int config_restore(struct config *config, const struct target *target, enum key key, uint64_t value,
		   uint64_t expires_usec)
{
	struct override *override;
	int r;

	r = need_override(config, target, &override);
	if (r < 0)
		return r;
	override->value[key] = value;
	override->expires_usec[key] = expires_usec;
	config->deadline_usec = MIN(config->deadline_usec, expires_usec);
	return 0;
}

/* What take_back() has done so far. */
struct taken {
	int count;
	bool from_rules;
};

static void take_back(struct config *config, struct override *override, uint64_t until_usec,
		      struct taken *taken)
{
	int count = 0;

	for (int key = 0; key < KEY_COUNT; key++) {
		if (override->value[key] == VALUE_UNSET)
			continue;
		if (override->expires_usec[key] <= until_usec) {
			override->value[key] = VALUE_UNSET;
			count++;
		} else {
			config->deadline_usec =
				MIN(config->deadline_usec, override->expires_usec[key]);
		}
	}
	if (!count)
		return;
	taken->count += count;
	if (override->target.rule[0])
		taken->from_rules = true;
	else
		(void)compile_peer(config, override);
	prune(config, override);
}

/* Takes back the values that expire by @until_usec, of @target or, if that is NULL, of all. */
static int take_back_and_compile(struct config *config, const struct target *target,
				 uint64_t until_usec)
{
	struct override *override = target ? find_override(config, target) : nullptr, *next;
	struct taken taken = {};

	if (override)
		take_back(config, override, until_usec, &taken);
	if (!target) {
		config->deadline_usec = USEC_NEVER;
		HASH_ITER(hh, config->overrides, override, next)
			take_back(config, override, until_usec, &taken);
	}
	if (taken.from_rules && recompile_rules(config) < 0)
		return -ENOMEM;
	if (taken.count)
		recount_used_keys(config);
	return taken.count;
}

int config_revert(struct config *config, const struct target *target)
{
	return take_back_and_compile(config, target, USEC_NEVER);
}

int config_expire(struct config *config, uint64_t now_usec)
{
	return now_usec < config->deadline_usec ? 0
						: take_back_and_compile(config, nullptr, now_usec);
}

void config_deinit(struct config *config)
{
	struct override *override = config->overrides, *next;

	HASH_CLEAR(hh, config->overrides);
	for (; override; override = next) {
		next = override->hh.next;
		free(override);
	}
	table_store_deinit(&config->table);
	policy_free(config->policy);
}

struct config_draft {
	struct config copy; /* of the rules' overrides and the generation, with the new policy */
	struct compiled compiled;
};

struct config_draft *config_draft_new(const struct config *config)
{
	_cleanup_(config_draft_freep) struct config_draft *draft = calloc(1, sizeof(*draft));

	if (!draft)
		return nullptr;
	draft->copy.generation = config->generation;
	for (const struct override *o = config->overrides; o; o = o->hh.next) {
		struct override *copy;

		if (!o->target.rule[0])
			continue;
		if (need_override(&draft->copy, &o->target, &copy) < 0)
			return nullptr;
		memcpy(copy->value, o->value, sizeof(copy->value));
	}
	return TAKE_PTR(draft);
}

void config_draft_free(struct config_draft *draft)
{
	if (!draft)
		return;
	config_deinit(&draft->copy);
	free(draft->compiled.rules);
	free(draft);
}

int config_draft_compile(struct config_draft *draft, struct policy *policy)
{
	draft->copy.policy = policy;
	return compile_rules(&draft->copy, &draft->compiled);
}

const struct policy *config_draft_policy(const struct config_draft *draft)
{
	return draft->copy.policy;
}

const struct table_segment *config_draft_rules(const struct config_draft *draft)
{
	return draft->compiled.rules;
}

int config_adopt(struct config *config, struct config_draft *draft)
{
	struct policy *policy = draft->copy.policy;

	/* An override of a rule has changed or expired meanwhile, which is rare. */
	if (draft->copy.generation != config->generation) {
		const struct config current = { policy, config->overrides };

		free(TAKE_PTR(draft->compiled.rules));
		if (compile_rules(&current, &draft->compiled) < 0)
			return -ENOMEM;
	}
	if (compile_drivers(&config->table, policy) < 0)
		return -ENOMEM;
	draft->copy.policy = config->policy;
	config->policy = policy;
	swap_in(config, &draft->compiled);
	return 0;
}
