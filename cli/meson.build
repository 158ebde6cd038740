# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
rdmatunectl = executable(
  'rdmatunectl',
  files(
    'change.c',
    'check.c',
    'client.c',
    'doctor.c',
    'explain.c',
    'history.c',
    'json.c',
    'lists.c',
    'main.c',
    'monitor.c',
    'output.c',
    'run.c',
    'status.c',
  ),
  bus_values_source,
  policy_files_source,
  c_args: '-DPKGLIBDIR="@0@"'.format(pkglibdir),
  dependencies: [policy_dep, libjsonc, libsmartcols, libsystemd],
  install: true,
)
