// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "cli/client.h"

#include <stdarg.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "cli/cli.h"
#include "table/runtime.h"

static constexpr uint64_t PAGE_RETRY_USEC = 100 * USEC_PER_MSEC;

uint64_t client_timeout_usec = 60 * USEC_PER_SEC;

int client_turn(sd_bus *bus, uint64_t timeout_usec)
{
	int r = sd_bus_process(bus, nullptr);

	if (r != 0)
		return r;
	r = sd_bus_wait(bus, timeout_usec);
	return r == 0 ? -ETIMEDOUT : r;
}

/* Left to itself, sd-bus would wait 90 s for a daemon that is stopped. */
static int shake_hands(sd_bus *bus)
{
	int r = sd_bus_start(bus);

	while (r >= 0 && sd_bus_is_ready(bus) == 0)
		r = client_turn(bus, client_timeout_usec);
	return r;
}

static int open_control_socket(sd_bus **ret)
{
	_cleanup_(closep) int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	struct sockaddr_un name = { AF_UNIX };
	int r;

	snprintf(name.sun_path, sizeof(name.sun_path), "%s/" RUNTIME_CONTROL_SOCKET,
		 runtime_directory());
	if (fd < 0 || connect(fd, (struct sockaddr *)&name, sizeof(name)) < 0)
		return -errno;
	r = sd_bus_new(ret);
	if (r < 0)
		return r;
	(void)sd_bus_set_fd(*ret, fd, fd);
	(void)TAKE_FD(fd);
	return shake_hands(*ret);
}

/* Returns -EACCES if the daemon is there, but only for root. */
static int open_connection(sd_bus **ret)
{
	static sd_bus *connection;
	int r = connection ? 0 : open_control_socket(&connection);

	if (r == -EACCES && sd_bus_open_system(&connection) >= 0) {
		(void)sd_bus_set_allow_interactive_authorization(connection, isatty(STDIN_FILENO));
		r = 0;
	}
	if (r >= 0)
		(void)sd_bus_set_method_call_timeout(connection, client_timeout_usec);
	*ret = connection;
	return MIN(r, 0);
}

static int not_running(void)
{
	return complain(EXIT_NOT_RUNNING,
			"rdmatuned is not running; start it with \"systemctl start rdmatuned\".");
}

int client_connect(sd_bus **ret)
{
	int r = open_connection(ret);

	if (r == -EACCES)
		return complain(
			EXIT_NOT_PERMITTED,
			"There is no system bus, and without one only root can reach rdmatuned.");
	if (r == -ENOENT || r == -ECONNREFUSED)
		return not_running();
	return r < 0 ? client_fail(r) : 0;
}

sd_bus_message *client_try(const char *interface, const char *method)
{
	sd_bus_message *reply = nullptr;
	sd_bus *bus;

	if (open_connection(&bus) >= 0)
		(void)sd_bus_call_method(bus, BUS_NAME, BUS_PATH, interface, method, nullptr,
					 &reply, "");
	return reply;
}

bool client_reaches_daemon(void)
{
	_cleanup_message_ sd_bus_message *reply = client_try("org.freedesktop.DBus.Peer", "Ping");

	return reply;
}

int client_fail(int error)
{
	return complain(EXIT_FAILURE, "Cannot talk to rdmatuned: %s",
			error == -EINVAL ? "an argument is not valid UTF-8" : strerror(-error));
}

int client_refused(const sd_bus_error *error)
{
	if (sd_bus_error_has_names(error, SD_BUS_ERROR_SERVICE_UNKNOWN,
				   SD_BUS_ERROR_NAME_HAS_NO_OWNER))
		return not_running();
	if (sd_bus_error_has_names(error, SD_BUS_ERROR_ACCESS_DENIED,
				   SD_BUS_ERROR_INTERACTIVE_AUTHORIZATION_REQUIRED))
		return complain(EXIT_NOT_PERMITTED, "%s", error->message);
	if (sd_bus_error_has_name(error, BUS_ERROR_INVALID_POLICY)) {
		complain(0, "%s", error->message);
		return complain(EXIT_FAILURE, "The old policy stays in force.");
	}
	if (strncmp(error->name, BUS_NAME, strlen(BUS_NAME)) == 0)
		return complain(EXIT_FAILURE, "%s", error->message);
	return complain(EXIT_FAILURE, "rdmatuned did not answer: %s", error->message);
}

int client_new_call(const char *method, sd_bus_message **ret)
{
	sd_bus *bus;
	int r = client_connect(&bus);

	if (r)
		return r;
	r = sd_bus_message_new_method_call(bus, ret, BUS_NAME, BUS_PATH, BUS_MANAGER, method);
	return r < 0 ? client_fail(r) : 0;
}

int client_send(sd_bus_message *call, sd_bus_message **reply)
{
	_cleanup_(sd_bus_error_free) sd_bus_error error = SD_BUS_ERROR_NULL;

	return sd_bus_call(nullptr, call, 0, &error, reply) < 0 ? client_refused(&error) : 0;
}

static int send_page(sd_bus_message *call, sd_bus_message **reply)
{
	_cleanup_(sd_bus_error_free) sd_bus_error error = SD_BUS_ERROR_NULL;

	if (sd_bus_call(nullptr, call, 0, &error, reply) >= 0)
		return 0;
	if (!sd_bus_error_has_name(&error, SD_BUS_ERROR_LIMITS_EXCEEDED))
		return client_refused(&error);
	usleep(PAGE_RETRY_USEC);
	return -EAGAIN;
}

int client_fetch_page(sd_bus_message *call, uint64_t *cursor,
		      void (*read_list)(sd_bus_message *reply, void *userdata), void *userdata)
{
	_cleanup_message_ sd_bus_message *reply = nullptr;
	int r = sd_bus_message_append(call, "t", *cursor);

	if (r < 0)
		return client_fail(r);
	r = send_page(call, &reply);
	if (r)
		return r;
	read_list(reply, userdata);
	return sd_bus_message_read(reply, "t", cursor) > 0 ? 0 : client_fail(-EBADMSG);
}

int client_call(const char *method, sd_bus_message **reply, const char *types, ...)
{
	_cleanup_message_ sd_bus_message *call = nullptr;
	va_list arguments;
	int r = client_new_call(method, &call);

	if (r)
		return r;
	va_start(arguments, types);
	r = sd_bus_message_appendv(call, types, arguments);
	va_end(arguments);
	return r < 0 ? client_fail(r) : client_send(call, reply);
}

int client_call_json(const char *method, struct json_object **ret)
{
	_cleanup_message_ sd_bus_message *reply = nullptr;
	int status = client_call(method, &reply, "");

	if (!status)
		*ret = json_from_message(reply);
	return status;
}
