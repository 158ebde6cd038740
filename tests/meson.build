# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
cmocka = dependency('cmocka')

unit_tests = [
  'sources',
  'address',
  'config',
  'document',
  'file',
  'keys',
  'load',
  'policy',
  'policy-files',
  'policy-limits',
  'settings',
  'text',
  'units',
  'setup',
  'table',
  'tuning',
  'pacer',
]
foreach name : unit_tests
  test(
    name,
    executable('test-' + name, 'unit' / 'test-' + name + '.c', dependencies: [cmocka, daemon_dep]),
    env: {'SOURCE_ROOT': meson.project_source_root()},
    suite: 'unit',
    timeout: 300,
  )
endforeach

# The fabric in simulated time. SEED in the environment picks another run.
foreach name : ['fabric', 'scenarios']
  test(
    name,
    executable('test-' + name, 'unit' / 'test-' + name + '.c', 'unit/sim.c', dependencies: [cmocka, daemon_dep]),
    suite: 'unit',
    timeout: 300,
  )
endforeach

# These put stand-ins in the place of the kernel and of the RDMA libraries.
test(
  'kernel-hook',
  executable(
    'test-kernel-hook',
    'unit/test-kernel-hook.c',
    dependencies: [cmocka, daemon_dep],
    link_args: '-Wl,--wrap=recvfrom',
  ),
  suite: 'unit',
)
test(
  'preload',
  executable('test-preload', 'unit/test-preload.c', preload_sources, dependencies: [cmocka, daemon_dep]),
  suite: 'unit',
  timeout: 300,
)

path_message = files('lab/programs/path-message.c')
fake_subnet = files('unit/fake-subnet.c') + path_message
foreach name, sources : {'infiniband': fake_subnet, 'paths': path_message}
  test(
    name,
    executable('test-' + name, 'unit' / 'test-' + name + '.c', sources, dependencies: [cmocka, daemon_dep]),
    suite: 'unit',
    timeout: 300,
  )
endforeach

subdir('fuzz')
subdir('service')

benchmark(
  'scale',
  python,
  args: files('bench/scale.py'),
  depends: [
    service_programs,
    executable('bench-engine', 'bench/bench-engine.c', dependencies: policy_dep),
    executable('bench-lookup', 'bench/bench-lookup.c', dependencies: policy_dep),
  ],
  env: service_env,
  timeout: 1800,
)

subdir('lab/programs')
subdir('lab/ibsim')
subdir('docs')
