/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Every report becomes JSON first, from the bus or from a writer; tables are drawn from that. */
#pragma once

#include <systemd/sd-bus.h>

#include "report/json-writer.h"

/* Reads the next value: a record, a list of them, or a basic one. */
struct json_object *json_from_message(sd_bus_message *message);
/*
 * Reads the next of a list of records with equal fields into @record, which serves them all in
 * turn, and so spares most allocations. Returns false at the list's end.
 */
bool json_refill(sd_bus_message *message, struct json_object *record);

/* A field that is missing or null reads as "", NUMBER_NONE, false or an empty list. */
const char *json_text(const struct json_object *record, const char *name);
uint64_t json_number(const struct json_object *record, const char *name);
bool json_flag(const struct json_object *record, const char *name);
/* NULL past the end. With no @name, @record is the list itself. */
struct json_object *json_item(const struct json_object *record, const char *name, size_t index);

#define FOREACH_ITEM(item, record, name)                                                \
	for (size_t item##_index = 0; ((item) = json_item(record, name, item##_index)); \
	     item##_index++)
