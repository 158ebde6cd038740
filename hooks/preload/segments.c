// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * The daemon renames each segment into place, which stamps the folder. While the stamp stays, the
 * copies are current. When it moves, each copy is checked against its file's header at its next
 * use.
 *
 * A stamp has a grain, so a second change just after we have looked may leave it as it was. A stamp
 * is therefore trusted, or "settled", only if it was already older than the grain when we saw it.
 */
#include "hooks/preload/segments.h"

#include <fcntl.h>
#include <time.h>

#include "base/util.h"
#include "table/runtime.h"

#define STAMP_GRAIN_SECONDS 1 /* of the coarsest file system */

void segments_deinit(struct segments *segments)
{
	for (unsigned int i = 0; i < SEGMENT_COUNT; i++)
		free(segments->copies[i]);
	*segments = (struct segments){};
}

/* Returns 0 if @copy, perhaps replaced, is what the file holds. */
static int read_segment(const char *directory, unsigned int number, struct table_segment **copy)
{
	_cleanup_free_ struct table_segment *segment = nullptr;
	_cleanup_(closep) int fd = -1;
	struct table_segment header;
	char path[PATH_MAX];
	struct stat st;

	if (snprintf(path, sizeof(path), "%s/" RUNTIME_SEGMENT_FORMAT, directory, number) >=
	    (int)sizeof(path))
		return -ENOENT;
	fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
	if (fd < 0 || fstat(fd, &st) < 0)
		return -errno;
	if (!S_ISREG(st.st_mode) || pread(fd, &header, sizeof(header), 0) != sizeof(header) ||
	    header.count > TABLE_ENTRIES_MAX ||
	    (size_t)st.st_size != table_segment_size(header.count))
		return -EBADMSG;
	if (*copy && memcmp((char *)*copy, (char *)&header, sizeof(header)) == 0)
		return 0;

	segment = malloc(st.st_size);
	if (!segment)
		return -ENOMEM;
	if (pread(fd, segment, st.st_size, 0) != st.st_size ||
	    table_validate(segment, st.st_size, number) < 0)
		return -EBADMSG;
	free(*copy);
	*copy = TAKE_PTR(segment);
	return 0;
}

struct reading {
	struct segments *segments;
	bool failed;
};

static const struct table_segment *current_segment(void *context, unsigned int number)
{
	struct reading *reading = context;
	struct segments *segments = reading->segments;
	int r;

	if (segments->current[number])
		return segments->copies[number];
	r = read_segment(segments->directory, number, &segments->copies[number]);
	if (r < 0)
		free(TAKE_PTR(segments->copies[number]));
	/* A missing segment is empty. One that cannot be read might have held an override. */
	if (r == 0 || r == -ENOENT)
		segments->current[number] = true;
	else
		reading->failed = true;
	return segments->copies[number];
}

static bool follow_directory(struct segments *segments)
{
	const struct stat *seen = &segments->seen;
	time_t now = time(nullptr);
	struct stat st;

	if (stat(segments->directory, &st) < 0)
		return false;
	if (segments->settled && st.st_dev == seen->st_dev && st.st_ino == seen->st_ino &&
	    st.st_ctim.tv_sec == seen->st_ctim.tv_sec &&
	    st.st_ctim.tv_nsec == seen->st_ctim.tv_nsec)
		return true;
	memset(segments->current, 0, sizeof(segments->current));
	segments->seen = st;
	segments->changes++;
	segments->settled = labs(now - st.st_ctim.tv_sec) > STAMP_GRAIN_SECONDS;
	return true;
}

bool segments_begin_setup(struct segments *segments, const char *directory, struct setup *setup,
			  const struct table_query *query)
{
	struct reading reading = { segments };
	const struct table_segment *ports;

	segments->directory = directory;
	if (!follow_directory(segments) || !setup_begin(setup, current_segment, &reading, query))
		return false;
	/* The kernel hook would take our longer path for the program's own, and keep its waits. */
	ports = current_segment(&reading, SEGMENT_PORTS);
	setup->left_to_kernel = query->cm && ports && ports->flags & TABLE_KERNEL_CM;
	return !reading.failed;
}
