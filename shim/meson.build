driver_functions = custom_target(
  'driver_functions',
  input: ['real/list_functions.py', 'real/undeclared_functions.hpp'],
  output: 'driver_functions.inc',
  command: [python, '@INPUT0@', cuda_include, '@INPUT1@', '@OUTPUT@'],
)

shim_options = {
  'cpp_args': embedded_args + ['-DGUARD_VERSION="@0@"'.format(meson.project_version())],
  'dependencies': [cuda_headers, threads, dl],
  'gnu_symbol_visibility': 'inlineshidden',
  'include_directories': [root_include, include_directories('.')],
}

# All that a unit test may link: nothing in here interposes.
shim_parts = static_library(
  'parts',
  driver_functions,
  files(
    'host/environment.cpp',
    'host/files.cpp',
    'host/modules.cpp',
    'real/arrays.cpp',
    'real/driver.cpp',
    'real/functions.cpp',
    'real/libraries.cpp',
    'report/escaping.cpp',
    'report/json.cpp',
    'report/log.cpp',
    'report/log_file.cpp',
    'report/output.cpp',
    'report/reporter.cpp',
    'report/sites.cpp',
    'report/text.cpp',
    'stack/packages.cpp',
    'stack/python.cpp',
    'stack/symbols.cpp',
    'stack/unwinder.cpp',
    'state/configuration.cpp',
    'state/counters.cpp',
    'state/deferred.cpp',
    'state/ledger.cpp',
    'state/scopes.cpp',
  ),
  kwargs: shim_options,
)

shim_sources = files(
  'checks/allocations.cpp',
  'checks/call.cpp',
  'checks/check.cpp',
  'checks/deferral.cpp',
  'checks/first_call.cpp',
  'checks/known_stacks.cpp',
  'checks/memory.cpp',
  'checks/transfers.cpp',
  'checks/work.cpp',
  'entry/exit.cpp',
  'entry/hand_out.cpp',
  'entry/linked.cpp',
  'entry/loader.cpp',
  'entry/package.cpp',
  'entry/proc_address.cpp',
  'entry/scopes.cpp',
  'entry/start.cpp',
  'entry/trampolines.cpp',
  'entry/wrappers.cpp',
  'entry/x86_64.S',
  'hooks/driver/allocations.cpp',
  'hooks/driver/context_handles.cpp',
  'hooks/driver/context_stack.cpp',
  'hooks/driver/contexts.cpp',
  'hooks/driver/copies.cpp',
  'hooks/driver/init.cpp',
  'hooks/driver/places.cpp',
  'hooks/driver/primary_contexts.cpp',
  'hooks/driver/work.cpp',
)

# A C++ runtime of our own, hidden: the program's may be older, newer or absent.
shim_link_args = [
  '-static-libstdc++',
  '-static-libgcc',
  '-Wl,--exclude-libs,ALL',
  '-Wl,--gc-sections',
  '-Wl,-z,nodelete',
  '-Wl,--version-script=' + meson.current_source_dir() / 'entry/exports.map',
]
