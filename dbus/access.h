/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Decides who may change anything: root, and whoever polkit admits. */
#pragma once

#include "dbus/clients.h"

struct access;

/* Null if memory ran out. */
struct access *access_new(void);
void access_free(struct access *access);

/* Whether a method call needs the right to manage. */
bool access_is_needed(sd_bus_message *call);
/*
 * Holds such a call while polkit is asked. Then it is refused, or read from the connection again.
 */
void access_ask(struct access *access, sd_bus_message *call, const struct caller *caller);
/* Whether this is a held call that has come again, and if so who sent it. */
[[nodiscard]] bool access_take_granted(struct access *access, const sd_bus_message *call,
				       struct caller *ret);
/* Forgets the held calls, when the system bus has gone. */
void access_drop_held(struct access *access);
