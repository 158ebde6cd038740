/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The recorded incidents: from their file for whoever may read it, and otherwise from the daemon.
 */
#pragma once

#include "cli/json.h"
#include "daemon/incident-file.h"

/* Takes the value of --since, which may be NULL. Returns 0, or complains and returns EXIT_USAGE. */
[[nodiscard]] int incidents_parse_since(const char *text, struct incident_query *query);

/* Newest first. These return 0, or say why not and return the exit status, as @visit may too. */
[[nodiscard]] int incidents_walk(const struct incident_query *query, incident_visit_fn visit,
				 void *userdata);
/* Gives an array. */
[[nodiscard]] int incidents_fetch(const struct incident_query *query, struct json_object **ret);
