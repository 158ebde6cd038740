# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# The linker takes from the daemon's libraries only what is called, such as the policy files' reader.
cli_deps = [headers['cli'], bus_dep, libjsonc, libsystemd]
libcli = static_library(
  'cli',
  files(
    'change.c',
    'check.c',
    'client.c',
    'complain.c',
    'complete.c',
    'doctor-jobs.c',
    'doctor-network.c',
    'doctor.c',
    'explain.c',
    'health.c',
    'history.c',
    'host-files.c',
    'host-ranges.c',
    'incidents.c',
    'job-exports.c',
    'job-log.c',
    'job-settings.c',
    'json.c',
    'listing.c',
    'lists.c',
    'loopback.c',
    'main.c',
    'monitor.c',
    'named-ports.c',
    'output.c',
    'peer-list.c',
    'probe-call.c',
    'probe-summary.c',
    'probe.c',
    'rule-text.c',
    'selftest-hooks.c',
    'selftest-show.c',
    'selftest.c',
    'status.c',
    'suggest.c',
    'syntax.c',
    'timestamp.c',
    'traits-fit.c',
    'why-log.c',
    'why.c',
  ),
  dependencies: cli_deps,
)
cli_dep = declare_dependency(link_with: libcli, dependencies: cli_deps)

job_log_source = files('job-log.c', 'timestamp.c') # for its fuzzer

# The tests build this file again, to find the preload hook in the build directory.
cli_run_source = files('run.c')
rdmatunectl = executable(
  'rdmatunectl',
  cli_run_source,
  c_args: '-DPKGLIBDIR="@0@"'.format(pkglibdir),
  dependencies: cli_dep,
  install: true,
)
