// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "sources/btf.h"

#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <string.h>

#include "base/file.h"

#define BTF_FOLDER "/sys/kernel/btf/"

void kernel_types_deinit(struct kernel_types *types)
{
	btf__free(types->module);
	btf__free(types->vmlinux);
}

/* A module from elsewhere, such as NVIDIA's ib_core, has structures of the same names. */
static bool is_out_of_tree(const char *module)
{
	_cleanup_free_ char *taint = nullptr;
	char path[128];
	size_t size;

	snprintf(path, sizeof(path), "/sys/module/%s/taint", module);
	return file_read(path, 1 << 16, &taint, &size) >= 0 && strchr(taint, 'O');
}

const struct btf *kernel_types_of(struct kernel_types *types, const char *module)
{
	char path[128];

	(void)libbpf_set_print(nullptr);
	if (!types->vmlinux)
		types->vmlinux = btf__parse_raw(BTF_FOLDER "vmlinux");
	if (!types->vmlinux)
		return nullptr;
	if (!types->module_name || strcmp(types->module_name, module) != 0) {
		snprintf(path, sizeof(path), BTF_FOLDER "%s", module);
		btf__free(types->module);
		types->module = btf__parse_raw_split(path, types->vmlinux);
		types->module_name = module;
	}
	if (types->module)
		return types->module;
	/* It is built in, or Linux is older than 5.11. The kernel has the core's structures too. */
	return is_out_of_tree(module) ? nullptr : types->vmlinux;
}

static bool is_named(const struct btf *btf, uint32_t name_offset, const char *name, size_t length)
{
	const char *own = btf__name_by_offset(btf, name_offset);

	return own && strncmp(own, name, length) == 0 && !own[length];
}

/* From the end, since a module's own types follow the 100,000 of the kernel. */
static const struct btf_type *find_struct(const struct btf *btf, const char *name, size_t length)
{
	for (uint32_t id = btf__type_cnt(btf) - 1; id > 0; id--) {
		const struct btf_type *type = btf__type_by_id(btf, id);

		if (btf_is_struct(type) && is_named(btf, type->name_off, name, length))
			return type;
	}
	return nullptr;
}

/* Without its typedefs and qualifiers. NULL for void. */
static const struct btf_type *bare_type(const struct btf *btf, uint32_t id)
{
	int resolved = btf__resolve_type(btf, id);

	return resolved > 0 ? btf__type_by_id(btf, resolved) : nullptr;
}

/* Returns the member's type, and adds its place to @offset. It looks into anonymous members. */
static const struct btf_type *find_member(const struct btf *btf, const struct btf_type *parent,
					  const char *name, size_t length, uint32_t *offset)
{
	if (!parent || !btf_is_composite(parent))
		return nullptr;
	for (unsigned int i = 0; i < btf_vlen(parent); i++) {
		const struct btf_member *member = &btf_members(parent)[i];
		const struct btf_type *type = bare_type(btf, member->type);

		if (!member->name_off)
			type = find_member(btf, type, name, length, offset);
		else if (!is_named(btf, member->name_off, name, length) ||
			 btf_member_bitfield_size(parent, i))
			continue;
		if (type) {
			*offset += btf_member_bit_offset(parent, i) / 8;
			return type;
		}
	}
	return nullptr;
}

static bool dereference(struct btf_place *place)
{
	const struct btf_place inner = *place;

	place->offset = 0;
	return (size_t)snprintf(place->base, sizeof(place->base), "+%u(%s)", inner.offset,
				inner.base) < sizeof(place->base);
}

int btf_locate(const struct btf *btf, unsigned int argument, const char *path,
	       struct btf_place *ret)
{
	size_t length = strcspn(path, ".");
	const struct btf_type *type = find_struct(btf, path, length);
	struct btf_place place = {};

	snprintf(place.base, sizeof(place.base), "$arg%u", argument);
	while (type && path[length]) {
		path += length + 1;
		length = strcspn(path, ".");
		if (btf_is_ptr(type)) {
			if (!dereference(&place))
				return -E2BIG;
			type = bare_type(btf, type->type);
		}
		type = find_member(btf, type, path, length, &place.offset);
	}
	if (!type || !(btf_is_ptr(type) || btf_is_int(type) || btf_is_any_enum(type)))
		return -EOPNOTSUPP;
	place.size = btf_is_ptr(type) ? 0 : type->size;
	*ret = place;
	return 0;
}
