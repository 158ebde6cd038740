/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Incidents and the results of probes, as sentences and as the fields of a record. */
#pragma once

#include "base/text.h"
#include "diagnosis/incident.h"
#include "report/writer.h"

static inline uint64_t code_or_none(uint8_t code)
{
	return code == CODE_UNSET ? NUMBER_NONE : code;
}

/* Whole sentences. Neither names the user, the cgroup or the job. */
struct text_buffer incident_evidence(const struct incident *incident);
struct text_buffer incident_advice(const struct incident *incident);

/* Every field but the record's id and its times, which need the wall clock. */
void describe_incident(struct writer *writer, const struct incident *incident);
void describe_probe_report(struct writer *writer, const struct probe_report *report);

/*
 * What passes and what does not on a blocked way, as a sentence without its capital and full stop.
 */
void findings_say_block(const struct findings *findings, struct text_buffer *out);
/* Adds a clause on the link counters that rose, if any did. */
void link_counters_say(const struct link_counters *rise, struct text_buffer *out);
