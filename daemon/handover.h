/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What one run of the daemon tells the next about the connections that outlive it. */
#pragma once

#include <systemd/sd-event.h>

#include "diagnosis/model.h"

struct handover;

/* Logs if it cannot. */
void handover_write(const struct diagnosis *diagnosis, const char *runtime_directory);

/* Takes what the last run left, which may be nothing. */
[[nodiscard]] int handover_new(sd_event *event, const char *runtime_directory,
			       struct handover **ret);
void handover_free(struct handover *handover);

/*
 * @found is an EVENT_QP_FOUND that @diagnosis has taken. If the last run knew more of that QP,
 * returns true, and in @ret the event of its set-up.
 */
bool handover_recall(const struct handover *handover, const struct diagnosis *diagnosis,
		     const struct event *found, struct event *ret);
