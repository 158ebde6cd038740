/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The policy in force: the files' values and the run-time overrides, compiled into the table. */
#pragma once

#include "policy/policy.h"
#include "policy/table-store.h"

#define OVERRIDES_MAX 65536 /* rules and peers that have any */

/* A rule by name or, if the name is empty, a peer on every port. Host keys go with the defaults. */
struct target {
	struct address address;
	char rule[POLICY_NAME_MAX + 1];
};

struct override {
	UT_hash_handle hh;
	struct target target;
	uint64_t value[KEY_COUNT];
	uint64_t expires_usec[KEY_COUNT];
};

/* Values that take effect together. VALUE_UNSET takes an override back. */
struct changes {
	uint32_t mask; /* of 1 << key */
	uint64_t value[KEY_COUNT];
};

/*
 * Zero it, then call config_set_policy(). Only config.c changes it, but for entries in the table.
 */
struct config {
	struct policy *policy;
	struct override *overrides;
	struct table_store table;
	uint64_t host[KEY_COUNT]; /* every host key, with its default filled in */
	uint32_t used_keys;	  /* the rule keys that anything sets, of 1 << key */
	uint32_t keys_used_by_rules;
	uint64_t generation;	/* rises with each change to a rule or to the host's settings */
	uint64_t deadline_usec; /* no override expires before this */
};

struct target target_of_rule(const char *name);
struct target target_of_peer(const struct address *address);

void config_deinit(struct config *config);

/* Takes over @policy, and leaves the old one to the caller, unless memory runs out. */
int config_set_policy(struct config *config, struct policy *policy);

/*
 * config_set_policy() in steps, so that the loop is not held for a large policy. A draft shares
 * nothing with its config: it may be compiled and freed on any thread while the config changes.
 */
struct config_draft;

/* NULL if memory ran out. */
struct config_draft *config_draft_new(const struct config *config);
void config_draft_free(struct config_draft *draft);
DEFINE_CLEANUP(struct config_draft *, config_draft_free)
/* Call it once. It takes over @policy even if it fails. */
[[nodiscard]] int config_draft_compile(struct config_draft *draft, struct policy *policy);
/* Swaps: afterwards the draft holds the old policy and rules, which are slow to free. */
[[nodiscard]] int config_adopt(struct config *config, struct config_draft *draft);
const struct policy *config_draft_policy(const struct config_draft *draft);
/* The sealed segment of a compiled draft. config_adopt() may compile it again. */
const struct table_segment *config_draft_rules(const struct config_draft *draft);

/*
 * Visits each rule that the peer in @query gets for some service, and for some device and port if
 * @query has none, with such a query. A rule comes once for each of its matches that does so. Stops
 * at a result that is not 0, and returns it.
 */
typedef int (*config_rule_fn)(void *userdata, const struct rule *rule,
			      const struct table_query *query);
int config_each_rule_of(const struct config *config, const struct table_query *query,
			config_rule_fn visit, void *userdata);

/* A rule's values with all that it inherits. A value from an override has no file. */
void config_rule_settings(const struct config *config, const struct rule *rule,
			  struct settings *ret);
/* Lays a target's overrides over @settings. */
void config_overlay(const struct config *config, const struct target *target,
		    struct settings *settings);

bool config_has_override(const struct config *config, const struct target *target);

/* All or nothing, checked as a file would be. */
int config_override(struct config *config, const struct target *target,
		    const struct changes *changes, uint64_t expires_usec, struct problem *problem);
/* The same checks, with no change. @ret is the whole override as it would then be. */
int config_check_override(const struct config *config, const struct target *target,
			  const struct changes *changes, uint64_t expires_usec,
			  struct override *ret, struct problem *problem);
/* For the state file: no check but the value's own, and no effect before config_compile(). */
int config_restore(struct config *config, const struct target *target, enum key key, uint64_t value,
		   uint64_t expires_usec);
int config_compile(struct config *config);

/* These return how many values they took back, or -ENOMEM. A NULL @target is every one. */
int config_revert(struct config *config, const struct target *target);
int config_expire(struct config *config, uint64_t now_usec);

/* Whether the kernel's path requests are worth answering. */
bool config_needs_paths(const struct config *config);

/* The values that resolve() gives, without their origins. */
struct table_answer config_lookup(const struct config *config, const struct table_query *query);
