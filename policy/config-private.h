/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What config.c and config-overrides.c share. */
#pragma once

#include "policy/config.h"

#define BIT(key) (1U << (key))

/* As a hash key. */
static inline unsigned int target_size(const struct target *target)
{
	return offsetof(struct target, rule) + strlen(target->rule);
}

struct override *config_find_override(const struct config *config, const struct target *target);
void override_to_settings(const struct override *override, struct settings *layer);
void config_overlay_rule(const struct config *config, const struct rule *rule,
			 struct settings *settings);
void config_resolve_host(const struct config *config, uint64_t *host);
int config_compile_peer(struct config *config, const struct override *override);

/* Those that expire by @until_usec. Returns how many, and leaves the rules to be compiled. */
int config_take_back_all(struct config *config, uint64_t until_usec);
