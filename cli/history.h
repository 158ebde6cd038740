/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What ports and peers both show: the verdict, learned values and the timeline. */
#pragma once

#include "cli/output.h"

void history_show_verdict(struct json_object *record);
void history_show_timeline(struct json_object *record);
