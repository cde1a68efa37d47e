unit_tests = executable(
  'unit_tests',
  driver_functions,
  files(
    'deferral_test.cpp',
    'devices_test.cpp',
    'escaping_test.cpp',
    'finding_ids_test.cpp',
    'hints_test.cpp',
    'judge_test.cpp',
    'labels_test.cpp',
    'ledger_test.cpp',
    'pool_test.cpp',
    'savings_test.cpp',
    'settings_test.cpp',
    'site_test.cpp',
    'storms_test.cpp',
    'suppressions_test.cpp',
    'tables_test.cpp',
    'tensor_journal_test.cpp',
    'tensors_test.cpp',
    'unwinder_test.cpp',
  ),
  cpp_args: ['-Wno-missing-field-initializers'],
  cpp_pch: 'precompiled/gtest.hpp',
  dependencies: [cuda_headers, dl, threads, test_libraries['gtest'], test_libraries['gtest_main']],
  include_directories: shim_options['include_directories'],
  link_with: [shim_parts, policies],
  override_options: ['optimization=0'],
)

crowd = executable(
  'crowd',
  'crowd.cpp',
  dependencies: [cuda_headers, dl, threads],
  include_directories: root_include,
  link_with: simulator_driver,
)

# ThreadSanitizer needs addresses that are less random than newer kernels make them.
setarch = find_program('setarch')
test('unit', setarch, args: ['-R', unit_tests], env: {'UBSAN_OPTIONS': 'halt_on_error=1'})
test(
  'crowd',
  setarch,
  args: ['-R', 'env', 'LD_PRELOAD=' + libguard.full_path(), crowd],
  env: {
    'CUDASIM_DEVICES': '2',
    'GUARD_BUDGET': 'launches=1',
    'GUARD_CONTEXT': 'defer',
    'GUARD_INIT': 'defer',
    'GUARD_LOG_INTERVAL': '0.01',
    'GUARD_STORM': 'log',
    'GUARD_SYNC': 'log',
    'GUARD_LOG': '/dev/null',
    'GUARD_MEMORY_LIMIT': '64M',
    'GUARD_TRANSFER': 'log',
    'UBSAN_OPTIONS': 'halt_on_error=1',
  },
  timeout: 300,
)

alias_target('unit', unit_tests, crowd, libguard)
