# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
cmocka = dependency('cmocka')

unit_tests = [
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

subdir('lab/programs')
