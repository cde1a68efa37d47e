# For C and C++ projects. They link nothing: they include the headers and preload the library.
# Each file finds the others by a relative path, so an installation can be moved.
if get_option('wheel')
  package = python.get_install_dir(pure: true) / 'cudaguard'
  include_folder = package / 'include'
  config_folder = package / 'share'
  paths = {'library': '../../.cudaguard.mesonpy.libs/libguard.so', 'include': '../include'}
else
  include_folder = get_option('includedir')
  config_folder = get_option('libdir')
  relative = 'import os, sys; print(os.path.relpath(*sys.argv[1:]), end="")'
  prefix = get_option('prefix')
  to_headers = run_command(python, '-c', relative, prefix / include_folder, prefix / config_folder, check: true)
  paths = {'library': 'libguard.so', 'include': to_headers.stdout()}
endif

install_data('../include/guard/guard.h', '../include/guard/guard.hpp', install_dir: include_folder / 'guard')

foreach name, folder : {
  'cudaguard.pc': 'pkgconfig',
  'cudaguardConfig.cmake': 'cmake/cudaguard',
  'cudaguardConfigVersion.cmake': 'cmake/cudaguard',
}
  configure_file(
    input: name + '.in',
    output: name,
    configuration: paths + {'version': meson.project_version()},
    install_dir: config_folder / folder,
  )
endforeach
