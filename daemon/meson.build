# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
daemon_sources = files(
  'hook-report.c',
  'ib/answers.c',
  'ib/ibacm.c',
  'ib/infiniband.c',
  'ib/inquiries.c',
  'ib/mad-client.c',
  'ib/mad.c',
  'ib/neighbours.c',
  'ib/notices.c',
  'ib/path-listener.c',
  'ib/path-request.c',
  'ib/port.c',
  'ib/resolver.c',
  'ib/umad-link.c',
  'kernel-hook.c',
  'log.c',
  'queries.c',
  'netlink.c',
  'preload-hook.c',
)
daemon_deps = [policy_dep, libibumad, libibverbs, libmnl, libsystemd, libtraceevent, libtracefs, threads]
libdaemon = static_library('daemon', daemon_sources, dependencies: daemon_deps)
daemon_dep = declare_dependency(link_with: libdaemon, dependencies: daemon_deps)
