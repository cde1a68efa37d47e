policies = static_library(
  'policies',
  'hints.cpp',
  'judge.cpp',
  'settings.cpp',
  'site.cpp',
  'suppressions.cpp',
  'values.cpp',
  'words.cpp',
  cpp_args: embedded_args,
  gnu_symbol_visibility: 'inlineshidden',
  include_directories: root_include,
)
