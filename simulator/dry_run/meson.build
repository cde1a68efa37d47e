# The preload that keeps a simulated run from changing the user's files. store.h describes it.
simulator_dry_run = shared_library(
  'cudasim_dry_run',
  'changes.cpp',
  'disk.cpp',
  'hooks.cpp',
  'listings.cpp',
  'open_files.cpp',
  'raw_calls.cpp',
  'store.cpp',
  'view.cpp',
  include_directories: simulator_options['include_directories'],
  dependencies: [dl, threads],
  gnu_symbol_visibility: 'hidden',
  link_args: simulator_link_args + ['-Wl,--gc-sections', '-Wl,--version-script=' + meson.current_source_dir() / 'exports.map'],
  link_depends: 'exports.map',
  # The hook on dlopen must end in a tail call, which needs this level.
  override_options: ['optimization=2', 'b_sanitize=none'],
)
