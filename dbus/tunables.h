/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Tunables as properties of the manager, of rules and of peers, and the methods that set them. */
#pragma once

#include "dbus/bus.h"

/* The userdata of each handler is a struct bus_object. Host keys come only with @count KEY_COUNT.
 */
const sd_bus_vtable *bus_tunables_vtable(int count);

/* These read the arguments that follow the target, and reply. A NULL @target is every one. */
int bus_method_set(struct bus *bus, sd_bus_message *call, const struct target *target,
		   sd_bus_error *error);
int bus_method_revert(struct bus *bus, sd_bus_message *call, const struct target *target,
		      sd_bus_error *error);

struct target bus_object_target(const struct bus_object *object);

/* Turns the result of a manager_*() call into an error; @invalid names the one for -EINVAL. */
int bus_fail(int r, const char *invalid, const struct problem *problem, sd_bus_error *error);
