/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Tunables as properties of the manager, of rules and of peers, and the methods that set them. */
#pragma once

#include "dbus/bus.h"

/*
 * The userdata of each handler is a struct bus_object. Host keys come only with @count KEY_COUNT.
 */
const sd_bus_vtable *bus_tunables_vtable(int count);

/*
 * Takes a call of Properties.Set, if it is a well-formed write of a tunable, and otherwise returns
 * 0. sd-bus replies as soon as a property's setter returns, and our reply must wait for the disk.
 */
int bus_write_tunable(const struct bus_object *object, sd_bus_message *call, sd_bus_error *error);

/* Reads the arguments that follow the target. */
int bus_method_set(struct bus *bus, sd_bus_message *call, const struct target *target,
		   sd_bus_error *error);

/* Hands a request to the admin in the caller's name, and replies when it is done. */
int bus_submit(struct bus *bus, sd_bus_message *call, struct request *request, sd_bus_error *error);

struct target bus_object_target(const struct bus_object *object);
