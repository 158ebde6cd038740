# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
table_sources = files('table/table.c', 'table/tuning.c')
libtable = static_library('table', table_sources, gnu_symbol_visibility: 'hidden')
