/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Finds members of the running kernel's structures, for a trace probe to fetch. */
#pragma once

#include <stdint.h>

struct btf;

/* Zero is empty. It holds some megabytes, so do not keep it. */
struct kernel_types {
	struct btf *vmlinux;
	struct btf *module;
	const char *module_name;
};

void kernel_types_deinit(struct kernel_types *types);

/* The types that @module sees, valid until the next call. NULL if they are not known. */
const struct btf *kernel_types_of(struct kernel_types *types, const char *module);

/* Where a probe finds a member. */
struct btf_place {
	char base[64]; /* a pointer in the kernel's syntax, whose limit this is: "+0($arg1)" */
	uint32_t offset;
	uint8_t size; /* 0 for a pointer to a string */
};

/*
 * Finds @path, such as "ib_qp.device.index", if argument number @argument points to the structure
 * that the path begins with. A dot also follows a pointer. The path must end in an integer, an enum
 * or a pointer to char. Returns -EOPNOTSUPP if this kernel has no such member.
 */
[[nodiscard]] int btf_locate(const struct btf *btf, unsigned int argument, const char *path,
			     struct btf_place *ret);
