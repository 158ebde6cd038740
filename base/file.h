/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once

#include <sys/types.h>

#include "base/util.h"

/* Reads a whole file into a malloc'ed buffer, with a NUL after it. -EFBIG past @size_max. */
int file_read(const char *path, size_t size_max, char **ret, size_t *ret_size);

/*
 * Replaces a file through PATH.new, so that a reader or a crash sees the old bytes or the new.
 * With @durable that holds for a power failure too, at the price of waiting for the disk.
 */
int file_replace(const char *path, const void *bytes, size_t size, mode_t mode, bool durable);
