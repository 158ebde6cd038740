# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# The system's Python, which sees the system's modules, whatever else is on PATH.
docs_python = find_program('/usr/bin/python3')

foreach name : ['completions', 'examples', 'manual', 'schema']
  test(
    name,
    docs_python,
    args: ['-B', '-m', 'unittest', 'test_' + name],
    depends: [rdmatunectl, rdmatuned],
    env: {'RDMATUNECTL': rdmatunectl.full_path(), 'RDMATUNED': rdmatuned.full_path()},
    workdir: meson.current_source_dir(),
    suite: 'docs',
    timeout: 300,
  )
endforeach
