/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Calls to the daemon. A function that fails has said why, and returns the exit status. */
#pragma once

#include <systemd/sd-bus.h>

#include "cli/json.h"
#include "dbus/names.h"

#define _cleanup_message_ _cleanup_(sd_bus_message_unrefp)

/* How long each step may take. Change it before the first call. */
extern uint64_t client_timeout_usec;

/* The one connection: the daemon's own socket for root, and the system bus for others. */
int client_connect(sd_bus **ret);
/* Calls a method that has no arguments. If that fails, it says nothing and returns NULL. */
sd_bus_message *client_try(const char *interface, const char *method);
/* Whether the daemon answers. It says nothing. */
bool client_reaches_daemon(void);

/* Handles one message, or waits for one. It says nothing, and returns a negative errno. */
int client_turn(sd_bus *bus, uint64_t timeout_usec);

int client_new_call(const char *method, sd_bus_message **ret);
/* @reply may be NULL. */
int client_send(sd_bus_message *call, sd_bus_message **reply);
/*
 * For a method that takes a cursor last, and gives a list, which @read_list reads, and the next
 * cursor. A long list may use up our share of the daemon's time: then this pauses, and returns
 * -EAGAIN.
 */
int client_fetch_page(sd_bus_message *call, uint64_t *cursor,
		      void (*read_list)(sd_bus_message *reply, void *userdata), void *userdata);
int client_call(const char *method, sd_bus_message **reply, const char *types, ...);
/* For a method without arguments that gives a record or a list of records. */
int client_call_json(const char *method, struct json_object **ret);

/* Passes on an error from sd-bus itself. */
int client_fail(int error);
/* The exit status for the daemon's error, after saying what it is. */
int client_refused(const sd_bus_error *error);
