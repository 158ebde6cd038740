policy_files_source = files('policy-files.c')
incident_file_source = files('incident-file.c')
daemon_sources = files(
  'admin.c',
  'handover.c',
  'host-names.c',
  'incident-file.c',
  'incident-store.c',
  'journal.c',
  'manager.c',
  'policy-copy.c',
  'policy-files.c',
  'policy-loader.c',
  'sources-ib.c',
  'sources.c',
  'state-file.c',
)
daemon_needs = [headers['daemon'], report_dep, sources_dep, infiniband_dep]
daemon_dep = declare_dependency(
  link_with: static_library('daemon', daemon_sources, dependencies: daemon_needs),
  dependencies: daemon_needs,
)
