# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# Pure: libyaml is the one dependency, so a systemd or verbs call does not link.
policy_sources = files(
  'pacer.c',
  'path-cache.c',
  'path-tuning.c',
  'table-store.c',
)
libpolicy = static_library(
  'policy',
  policy_sources,
  include_directories: top,
  dependencies: libyaml,
  link_with: [libbase, libtable],
)
policy_dep = declare_dependency(include_directories: top, link_with: libpolicy)
