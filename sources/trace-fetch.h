/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What a probe is told to fetch, and where each field then lies in its records. */
#pragma once

#include "sources/btf.h"
#include "sources/trace-record.h"

/* Zero is empty. */
struct fetch_plan {
	struct fetch_span {
		struct btf_place place; /* of its first word */
		uint32_t end;
		enum trace_field name; /* that of its first field, and of the probe's argument */
	} spans[TRACE_FIELD_COUNT];
	size_t span_count;
	struct {
		const struct fetch_span *span; /* NULL if it has an argument to itself */
		struct btf_place place;
	} fields[TRACE_FIELD_COUNT];
	char arguments[2048]; /* in the kernel's syntax, each after a blank */
};

/* @btf is NULL if the kernel's types are not known. */
[[nodiscard]] int fetch_plan_make(struct fetch_plan *plan, const struct trace_point_info *point,
				  const struct btf *btf);
/* Turns the layout of the probe's arguments into that of the fields. */
void fetch_plan_unpack(const struct fetch_plan *plan, struct trace_layout *layout);
