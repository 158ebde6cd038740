# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# Programs for a fabric simulated by ibsim. They run on the host, and reach no real adapter.
sim_edges = files('pollable-umad.c', 'sim-port.c', 'socket-listener.c')
sim_link_args = [
  '-Wl,--wrap=umad_get_fd,--wrap=umad_recv,--wrap=umad_close_port',
  '-Wl,--export-dynamic-symbol=pthread_cond_signal',
]
executable('sim-resolver', 'resolver.c', sim_edges, dependencies: [everything, daemon_dep], link_args: sim_link_args)
executable(
  'sim-rdmatuned',
  'one-port.c',
  sim_edges,
  objects: rdmatuned.extract_all_objects(recursive: false),
  dependencies: [everything, bus_dep],
  link_args: sim_link_args + '-Wl,--wrap=devices_port,--wrap=infiniband_new',
)
shared_module('slow-sa', 'slow-sa.c', dependencies: [libibumad, threads], include_directories: top)
executable('sim-ask', 'ask.c', path_message, dependencies: libmnl, include_directories: top)
executable('sim-direct', 'direct.c', dependencies: [everything, daemon_dep])
shared_module(
  'ibacm-stand-in',
  ['mad-resends.c', 'verbs-stand-in.c'],
  dependencies: [libibumad, threads],
  include_directories: top,
)
