// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "hooks/preload/real.h"

#include <dlfcn.h>

static void *find_symbol(const char *library, const char *name, const char *version)
{
	/* The handle is never closed, so that the address stays good. */
	void *handle = dlopen(library, RTLD_LAZY | RTLD_NOLOAD);
	void *symbol = dlvsym(RTLD_NEXT, name, version);

	/* RTLD_NEXT keeps other preloads in the chain, but misses what only a plug-in loaded. */
	if (!symbol && handle)
		symbol = dlvsym(handle, name, version);
	return symbol;
}

void *real_symbol(void **cache, const char *library, const char *name, const char *version)
{
	void *symbol = __atomic_load_n(cache, __ATOMIC_ACQUIRE);
	int saved_errno = errno;

	if (symbol)
		return symbol;
	symbol = find_symbol(library, name, version);
	__atomic_store_n(cache, symbol, __ATOMIC_RELEASE);
	errno = symbol ? saved_errno : ENOSYS;
	return symbol;
}
