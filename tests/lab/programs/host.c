// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Runs the main() of a plug-in, whose libraries stay out of the global scope as in MPI or Python.
 */
#include <dlfcn.h>
#include <err.h>
#include <stddef.h>

int main(int argc, char **argv)
{
	void *plugin = argc > 1 ? dlopen(argv[1], RTLD_NOW | RTLD_LOCAL) : nullptr;
	int (*plugin_main)(int, char **) = plugin ? dlsym(plugin, "main") : nullptr;

	if (!plugin_main)
		errx(2, "expected a plug-in: %s", dlerror() ?: "none was named");
	return plugin_main(argc - 1, argv + 1);
}
