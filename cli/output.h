/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Standard output: JSON for scripts, and for people fields, paged and coloured on a terminal. */
#pragma once

#include "base/units.h"
#include "cli/cli.h"
#include "cli/json.h"

/* From here on, a terminal gets the output through a pager. */
void output_page(const struct options *options);
/* Flushes, and waits for the pager. Returns @status, or a failure if the output was lost. */
int output_close(int status);

/* On one line or on several, as the options ask. The text is @value's. */
const char *output_json_text(const struct options *options, struct json_object *value);
void output_json(const struct options *options, struct json_object *value);

/* "   Label: text". An empty label continues the field above. */
void output_field(const char *label, const char *format, ...) _printf_(2, 3);
/* A field of any length that is never wrapped, so that it can be copied. */
void output_word(const char *label, const char *word);
/* Text from the left margin on, wrapped on a terminal. */
void output_paragraph(const char *text);
/* The verdict, in its colour. */
struct short_text output_verdict(const char *verdict);
/* How long something has left, rounded: "3h 59min". */
struct short_text output_span(uint64_t usec);
/* "mlx5_0/1", from a record's device and port. It is empty if there is no device. */
struct short_text output_port(const struct json_object *record);
struct short_text output_port_of(const char *device, uint64_t number);
/* "-" for NUMBER_NONE. */
struct short_text output_number(uint64_t number);
