# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
project(
  'rdmatune',
  'c',
  version: '0.2.0',
  license: 'GPL-2.0-only OR BSD-2-Clause',
  meson_version: '>= 1.12.0',
  default_options: ['c_std=gnu23', 'warning_level=2', 'buildtype=debugoptimized', 'sysconfdir=/etc'],
)

cc = meson.get_compiler('c')
# clang 22 is for the fuzzers and for cross builds.
if not cc.version().version_compare(cc.get_id() == 'clang' ? '>= 22' : '>= 16')
  error('rdmatune needs GCC 16 or later, and this is', cc.get_id(), cc.version())
endif

prefix = get_option('prefix')
dkms_dir = prefix / 'src' / 'rdmatune-' + meson.project_version()
pkglibdir = prefix / get_option('libdir') / 'rdmatune'

add_project_arguments(
  '-D_GNU_SOURCE',
  '-DRDMATUNE_VERSION="@0@"'.format(meson.project_version()),
  '-Wformat=2',
  '-Wmissing-prototypes',
  '-Wshadow',
  '-Wstrict-prototypes',
  '-Wundef',
  '-Wvla',
  '-Wno-missing-field-initializers',
  '-Wno-unused-parameter',
  language: 'c',
)

# Every include is written from the top, as "policy/config.h" is. Yet no layer has the top on its
# include path. Each entry of `headers` is a folder with a link to one layer, or to one file, and a
# target gets only those of the layers that it depends on. So an upward include does not compile.
headers = {}
foreach path : [
  'base',
  'table',
  'policy',
  'diagnosis',
  'diagnosis/event.h',
  'report',
  'sources',
  'infiniband',
  'daemon',
  'dbus',
  'cli',
  'hooks/kernel/protocol.h',
  'hooks/preload',
]
  view = 'headers' / path.underscorify()
  link = meson.project_build_root() / view / path
  run_command('mkdir', '-p', import('fs').parent(link), check: true)
  run_command('ln', '-sfn', meson.project_source_root() / path, link, check: true)
  headers += {path: declare_dependency(compile_args: '-iquote' + view)}
endforeach

top = include_directories('.')
everything = declare_dependency(include_directories: top)

libbpf = dependency('libbpf', version: '>= 1.0')
libibumad = dependency('libibumad')
libibverbs = dependency('libibverbs')
libjsonc = dependency('json-c')
libmnl = dependency('libmnl')
librdmacm = dependency('librdmacm')
libsystemd = dependency('libsystemd', version: '>= 252')
libtraceevent = dependency('libtraceevent', include_type: 'system')
libtracefs = dependency('libtracefs', version: '>= 1.3', include_type: 'system')
libyaml = dependency('yaml-0.1')
threads = dependency('threads')
cc.has_header('uthash.h', required: true)

subdir('base')
subdir('table')
subdir('tools')
subdir('policy')
subdir('diagnosis')
subdir('report')
subdir('sources')
subdir('infiniband')
subdir('daemon')
subdir('dbus')
subdir('cli')
subdir('hooks')

rdmatuned = executable(
  'rdmatuned',
  'daemon/main.c',
  dependencies: bus_dep,
  install: true,
  install_dir: get_option('sbindir'),
)

subdir('systemd')
subdir('etc')
subdir('docs')
subdir('completions')
subdir('slurm')
if get_option('tests')
  subdir('tests')
endif
