simulator_options = {
  'include_directories': include_directories('.'),
  'dependencies': [cuda_headers, dl, threads],
  'gnu_symbol_visibility': 'inlineshidden',
  # It is compiled on every install, and is never what a benchmark measures.
  # Most of that time goes on headers, so many files make one unit.
  'override_options': ['optimization=1', 'unity=on', 'unity_size=25'],
}

# Like NVIDIA's libraries, these bind their own calls, need no C++ runtime and stay loaded.
simulator_link_args = ['-static-libstdc++', '-Wl,-Bsymbolic', '-Wl,-z,nodelete']

simulator_machine = static_library(
  'machine',
  'machine/record.cpp',
  'machine/settings.cpp',
  kwargs: simulator_options,
)

simulator_api = files(
  'api/arrays.cpp',
  'api/capture.cpp',
  'api/contexts.cpp',
  'api/copies.cpp',
  'api/device_memory.cpp',
  'api/devices.cpp',
  'api/driver.cpp',
  'api/error_names.cpp',
  'api/events.cpp',
  'api/executables.cpp',
  'api/graph_nodes.cpp',
  'api/graphs.cpp',
  'api/green_contexts.cpp',
  'api/host_memory.cpp',
  'api/kernels.cpp',
  'api/launches.cpp',
  'api/memsets.cpp',
  'api/modules.cpp',
  'api/peers.cpp',
  'api/pointers.cpp',
  'api/pools.cpp',
  'api/streams.cpp',
  'api/virtual_memory.cpp',
  'api/waits.cpp',
)

simulator_entry_points = custom_target(
  'simulator_entry_points',
  input: simulator_api,
  output: 'entry_points.inc',
  command: [python, files('entry/list_entry_points.py'), cuda_include, '@OUTPUT@', '@INPUT@'],
)

simulator_driver = shared_library(
  'cuda',
  simulator_api,
  simulator_entry_points,
  files(
    'entry/exports.cpp',
    'entry/lookup.cpp',
    'model/addresses.cpp',
    'model/blocks.cpp',
    'model/call.cpp',
    'model/contexts.cpp',
    'model/copies.cpp',
    'model/devices.cpp',
    'model/fills.cpp',
    'model/graph_memory.cpp',
    'model/graphs.cpp',
    'model/images.cpp',
    'model/memory.cpp',
    'model/physical.cpp',
    'model/pools.cpp',
    'model/storage.cpp',
    'model/streams.cpp',
    'model/threads.cpp',
    'model/work.cpp',
    'values/contents.cpp',
    'values/interface.cpp',
    'values/limits.cpp',
    'values/operations.cpp',
    'values/tracking.cpp',
  ),
  soversion: '1',
  link_args: simulator_link_args + ['-Wl,--version-script=' + meson.current_source_dir() / 'entry/exports.map'],
  link_depends: 'entry/exports.map',
  link_with: simulator_machine,
  kwargs: simulator_options,
)

simulator_nvml = shared_library(
  'nvidia-ml',
  'nvml/nvml.cpp',
  soversion: '1',
  link_args: simulator_link_args + ['-Wl,--version-script=' + meson.current_source_dir() / 'nvml/exports.map'],
  link_depends: 'nvml/exports.map',
  link_with: simulator_machine,
  kwargs: simulator_options,
)

subdir('values')
subdir('standins')
subdir('dry_run')
