/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * A target is one file, fuzz-NAME.c, listed in meson.build. Its seeds, and the inputs that once
 * found a bug, are in corpus/NAME/.
 */
#pragma once

#include "base/util.h"

/* Unlike assert(), it holds in every build. */
#define FUZZ_CHECK(condition)                                                           \
	do {                                                                            \
		if (!(condition)) {                                                     \
			fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition); \
			abort();                                                        \
		}                                                                       \
	} while (0)

/* @data is aligned as by malloc(), and ends where its allocation does. Returns 0. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
