// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * The loop takes a snapshot, and a worker formats it, writes it and waits for the disk. One write
 * is under way at a time. Learned values can change thousands of times in a second, so their writes
 * keep a gap; a crash loses two seconds of what can be learned again.
 *
 * A command must be on disk before its reply, and must not wait for all the learned values. So it
 * goes to a small file beside the state file, which the next whole write takes in and removes.
 *
 * Expiry times are on the monotonic clock, and the file says what the date was when it was written.
 * After a reboot that date gives the file's age. So it is written again whenever the date is set.
 */
#include "daemon/state-file.h"

#include <assert.h>
#include <sys/timerfd.h>
#include <systemd/sd-id128.h>

#include "base/file.h"
#include "daemon/journal.h"
#include "sources/loop.h"
#include "sources/worker.h"

static constexpr uint64_t WRITE_GAP_USEC = 2 * USEC_PER_SEC;
static constexpr uint64_t RETRY_USEC = 10 * USEC_PER_SEC;
/* A hung disk must not keep us from exiting. */
static constexpr uint64_t EXIT_WAIT_USEC = 10 * USEC_PER_SEC;

struct state_paths {
	char of[STATE_COMMANDS + 1][PATH_MAX]; /* by extent */
};

struct state_file {
	struct diagnosis *diagnosis;
	struct state_paths paths;
	sd_event_source *timer, *date_watch;
	struct worker *worker;
	uint64_t allowed_usec;
	bool exists;
	state_stored_fn stored;
	void *userdata;
	int error;
};

static struct state_clock read_clock(void)
{
	struct state_clock clock = { .monotonic_usec = now_usec(),
				     .realtime_usec = clock_usec(CLOCK_REALTIME) };
	sd_id128_t boot = SD_ID128_NULL;

	(void)sd_id128_get_boot(&boot);
	sd_id128_to_string(boot, clock.boot_id);
	return clock;
}

static void note_result(struct state_file *file, int error)
{
	if (error && error != file->error)
		log_warning_errno(
			error, "Cannot write %s, so a restart would lose what was learned or set",
			file->paths.of[STATE_WHOLE]);
	else if (!error && file->error)
		log_info("%s can be written again.", file->paths.of[STATE_WHOLE]);
	file->error = error;
	file->diagnosis->unsaved |= error != 0;
	file->allowed_usec = now_usec() + (error ? RETRY_USEC : WRITE_GAP_USEC);
}

struct write {
	struct state_file *file; /* for the loop only */
	struct state_snapshot *snapshot;
	bool awaited;
	struct state_paths paths;
	int error;
};

static void write_run(void *data)
{
	_cleanup_free_ char *text = nullptr;
	struct write *write = data;
	enum state_extent extent = state_snapshot_extent(write->snapshot);
	size_t size;

	write->error = state_snapshot_format(write->snapshot, &text, &size);
	if (write->error == 0)
		write->error = file_replace(write->paths.of[extent], text, size, 0600, true);
	if (write->error == 0 && extent == STATE_WHOLE)
		(void)unlink(write->paths.of[STATE_COMMANDS]);
}

static void write_done(void *data)
{
	struct write *write = data;
	struct state_file *file = write->file;

	if (write->error || state_snapshot_extent(write->snapshot) == STATE_WHOLE)
		note_result(file, write->error);
	else if (file->error)
		file->allowed_usec = 0; /* the disk works again */
	if (write->awaited && file->stored)
		TAKE_PTR(file->stored)(file->userdata, write->error);
}

static void write_free(void *data)
{
	state_snapshot_free(((struct write *)data)->snapshot);
	free(data);
}

struct state_snapshot *state_file_snapshot(const struct state_file *file, enum state_extent extent)
{
	struct state_clock clock = read_clock();

	return state_snapshot_new(file->diagnosis, &clock, extent);
}

/* Takes over @snapshot, which is null if there was no memory for it. */
static int start_write(struct state_file *file, struct state_snapshot *snapshot, bool awaited)
{
	static const struct work_ops ops = { write_run, write_done, write_free };
	struct write *write = snapshot ? malloc(sizeof(*write)) : nullptr;
	int r = -ENOMEM;

	/* More commands may follow, and should not find the worker busy. */
	if (!file->diagnosis->unsaved)
		file->allowed_usec = MAX(file->allowed_usec, now_usec() + WRITE_GAP_USEC);
	file->diagnosis->unsaved = snapshot && state_snapshot_extent(snapshot) == STATE_COMMANDS;
	file->exists = true;
	if (write) {
		*write = (struct write){ file, snapshot, awaited, file->paths };
		r = worker_submit(file->worker, &ops, write);
	} else {
		state_snapshot_free(snapshot);
	}
	if (r < 0)
		note_result(file, r);
	return r;
}

int state_file_store(struct state_file *file, struct state_snapshot *snapshot,
		     state_stored_fn stored, void *userdata)
{
	int r;

	assert(!file->stored);
	r = start_write(file, snapshot, true);
	if (r < 0)
		return r;
	file->stored = stored;
	file->userdata = userdata;
	return 0;
}

void state_file_abandon(struct state_file *file, uint64_t deadline_usec)
{
	(void)worker_wait(file->worker, deadline_usec);
	file->stored = nullptr;
}

static bool write_is_wanted(const struct state_file *file)
{
	return file->diagnosis->unsaved && !worker_pending(file->worker);
}

void state_file_poke(struct state_file *file)
{
	if (write_is_wanted(file))
		timer_set(file->timer, file->allowed_usec);
}

static int on_timer(sd_event_source *source, uint64_t usec, void *file)
{
	if (write_is_wanted(file))
		(void)start_write(file, state_file_snapshot(file, STATE_WHOLE), false);
	return 0;
}

/* A timer that never runs out, but is cancelled when the date is set. Arming it clears that. */
static int arm_date_watch(int fd)
{
	const struct itimerspec never = { .it_value.tv_sec = INT64_MAX };

	return timerfd_settime(fd, TFD_TIMER_ABSTIME | TFD_TIMER_CANCEL_ON_SET, &never, nullptr) <
				       0 &&
			       errno != ECANCELED
		       ? -errno
		       : 0;
}

static int on_date_set(sd_event_source *source, int fd, uint32_t events, void *userdata)
{
	struct state_file *file = userdata;

	file->diagnosis->unsaved |= file->exists;
	return arm_date_watch(fd);
}

static int watch_date(struct state_file *file, sd_event *event)
{
	_cleanup_(closep) int fd = timerfd_create(CLOCK_REALTIME, TFD_NONBLOCK | TFD_CLOEXEC);
	int r = fd < 0 ? -errno : arm_date_watch(fd);

	return r < 0 ? r : watch_fd(event, &file->date_watch, &fd, on_date_set, file);
}

int state_file_error(const struct state_file *file)
{
	return file->error;
}

static int restore(struct state_file *file, enum state_extent extent)
{
	const char *path = file->paths.of[extent];
	struct state_clock clock = read_clock();
	_cleanup_free_ char *text = nullptr;
	char aside[PATH_MAX + 16];
	struct problem problem;
	size_t size;
	int r;

	r = file_read(path, STATE_BYTES_MAX, &text, &size);
	if (r == -ENOENT)
		return 0;
	if (r < 0)
		problem_set(&problem, (struct place){ path }, "%s", strerror(-r));
	else
		r = state_restore(file->diagnosis, &clock, path, text, size, &problem);
	if (r > 0)
		log_warning("Skipped %d line%s of the state file: %s", r, r == 1 ? "" : "s",
			    problem.text);
	file->exists |= r >= 0;
	file->diagnosis->unsaved |= r >= 0 && extent == STATE_COMMANDS;
	if (r >= 0 || r == -ENOMEM)
		return MIN(r, 0);

	snprintf(aside, sizeof(aside), "%s.damaged", path);
	log_message(LOG_WARNING, MESSAGE_STATE_DAMAGED,
		    "The state file is damaged, and is set aside as %s: %s", aside, problem.text);
	if (rename(path, aside) < 0)
		log_warning_errno(errno, "Cannot rename %s", path);
	return 0;
}

int state_file_new(sd_event *event, const char *directory, struct diagnosis *diagnosis,
		   struct state_file **ret)
{
	_cleanup_(state_file_freep) struct state_file *file = calloc(1, sizeof(*file));
	int r;

	if (!file)
		return -ENOMEM;
	file->diagnosis = diagnosis;
	snprintf(file->paths.of[STATE_WHOLE], PATH_MAX, "%s/state", directory);
	snprintf(file->paths.of[STATE_COMMANDS], PATH_MAX, "%s/commands", directory);
	r = restore(file, STATE_WHOLE);
	if (r >= 0)
		r = restore(file, STATE_COMMANDS);
	if (r < 0)
		return r;
	r = timer_new(event, &file->timer, on_timer, file);
	if (r < 0)
		return r;
	r = watch_date(file, event);
	if (r < 0)
		return r;
	r = worker_new(event, "state", 1, &file->worker);
	if (r < 0)
		return r;
	*ret = TAKE_PTR(file);
	return 0;
}

/* It writes even if nothing has changed, so that the file's age is only the time we were down. */
static void write_at_exit(struct state_file *file)
{
	uint64_t deadline_usec = now_usec() + EXIT_WAIT_USEC;

	if (worker_wait(file->worker, deadline_usec) && (file->exists || file->diagnosis->unsaved))
		(void)start_write(file, state_file_snapshot(file, STATE_WHOLE), false);
	if (!worker_wait(file->worker, deadline_usec))
		note_result(file, -ETIMEDOUT);
}

void state_file_free(struct state_file *file)
{
	if (!file)
		return;
	if (file->worker)
		write_at_exit(file);
	sd_event_source_disable_unref(file->date_watch);
	worker_free(file->worker);
	sd_event_source_disable_unref(file->timer);
	free(file);
}
