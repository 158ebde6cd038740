# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
base_sources = files('file.c', 'text.c')
libbase = static_library('base', base_sources, include_directories: top)
