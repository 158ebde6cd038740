// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <getopt.h>
#include <malloc.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>

#include "daemon/incident-file.h"
#include "daemon/sources.h"
#include "dbus/server.h"
#include "table/runtime.h"

#define EXIT_USAGE 2

static const char usage[] =
	"Usage: rdmatuned [--policy FILE] [--debug]\n"
	"       rdmatuned --withdraw\n"
	"\n"
	"Give each RDMA peer the retry counts, timeouts and path MTU that suit it.\n"
	"\n"
	"  --policy FILE  Read this file alone, not /etc/rdmatune/policy.yaml and its drop-ins\n"
	"  --debug        Log more\n"
	"  --withdraw     Withdraw the table that a daemon has left in force, and exit\n"
	"  --version      Show the version\n"
	"  -h, --help     Show this help\n";

/* Returns the exit status, or -1 to go on. */
static int parse_options(int argc, char **argv, struct manager_paths *paths)
{
	static const struct option options[] = {
		{ "policy", required_argument, nullptr, 'p' },
		{ "debug", no_argument, nullptr, 'd' },
		{ "withdraw", no_argument, nullptr, 'w' },
		{ "version", no_argument, nullptr, 'V' },
		{ "help", no_argument, nullptr, 'h' },
		{},
	};
	bool withdraw = false;
	int option;

	while ((option = getopt_long(argc, argv, "h", options, nullptr)) >= 0) {
		if (option == 'p')
			paths->policy_file = optarg;
		else if (option == 'd')
			log_level = LOG_DEBUG;
		else if (option == 'w')
			withdraw = true;
		else if (option == '?')
			return EXIT_USAGE;
		else
			return fputs(option == 'h' ? usage : "rdmatuned " RDMATUNE_VERSION "\n",
				     stdout) < 0;
	}
	if (optind == argc)
		return withdraw ? manager_withdraw_leftover(paths->runtime_directory) < 0 : -1;
	log_error("Unexpected argument \"%s\"; see \"rdmatuned --help\".", argv[optind]);
	return EXIT_USAGE;
}

struct daemon {
	struct manager *manager;
	struct sources *sources;
	struct admin *admin;
	struct server *server;
};

static void daemon_deinit(struct daemon *d)
{
	server_free(d->server);
	admin_free(d->admin);
	sources_freep(&d->sources);
	manager_free(d->manager);
}

static int on_signal(sd_event_source *source, const struct signalfd_siginfo *info, void *userdata)
{
	struct daemon *d = userdata;

	if (info->ssi_signo == SIGHUP) {
		admin_submit(d->admin, &(struct request){ REQUEST_RELOAD, .caller = "SIGHUP" });
		return 0;
	}
	admin_stop(d->admin);
	manager_catch_up(d->manager);
	diagnosis_flush(d->manager->diagnosis);
	(void)sd_notify(false, "STOPPING=1");
	if (info->ssi_signo != SIGUSR2)
		manager_withdraw(d->manager);
	log_info("Exiting; the table %s.",
		 info->ssi_signo == SIGUSR2 ? "stays in force for the next start" : "is withdrawn");
	return sd_event_exit(d->manager->event, 0);
}

static void on_ready(void)
{
	(void)sd_notify(false, "READY=1");
}

static const int signals[] = { SIGHUP, SIGINT, SIGTERM, SIGUSR2 };

static int run(const struct manager_paths *paths, sd_event *event)
{
	_cleanup_(daemon_deinit) struct daemon d = {};
	int r;

	r = manager_new(event, paths, &d.manager);
	if (r < 0)
		return r;
	r = admin_new(d.manager, &d.admin);
	if (r < 0)
		return log_error_errno(r, "Cannot load the policy");
	r = sources_new(d.manager, &d.sources);
	if (r < 0)
		return log_error_errno(r, "Cannot watch the kernel");
	(void)manager_start(d.manager);
	r = server_new(d.manager, d.admin, on_ready, &d.server);
	if (r < 0)
		return log_error_errno(r, "Cannot open the control socket");

	for (size_t i = 0; r >= 0 && i < ARRAY_SIZE(signals); i++)
		r = sd_event_add_signal(event, nullptr, signals[i], on_signal, &d);
	if (r >= 0)
		r = sd_event_set_watchdog(event, true);
	if (r >= 0)
		r = sd_event_loop(event);
	return r < 0 ? log_error_errno(r, "The event loop failed") : 0;
}

/* Before any thread starts, and so that a signal during start-up waits for its handler. */
static void block_signals(void)
{
	sigset_t set;

	sigemptyset(&set);
	for (size_t i = 0; i < ARRAY_SIZE(signals); i++)
		sigaddset(&set, signals[i]);
	sigprocmask(SIG_BLOCK, &set, nullptr);
	signal(SIGPIPE, SIG_IGN);
}

int main(int argc, char **argv)
{
	struct manager_paths paths = { nullptr, runtime_directory(), state_directory() };
	_cleanup_(sd_event_unrefp) sd_event *event = nullptr;
	int r;

	umask(0022);
	/* Its own default, set so that glibc does not raise it for good after we have read BTF. */
	(void)mallopt(M_TRIM_THRESHOLD, 128 * 1024);
	log_open();
	r = parse_options(argc, argv, &paths);
	if (r >= 0)
		return r;
	r = hash_randomize();
	if (r < 0)
		return !!log_error_errno(r, "Cannot get random bytes");
	block_signals();
	r = sd_event_default(&event);
	if (r < 0)
		return !!log_error_errno(r, "Cannot make an event loop");
	return run(&paths, event) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
