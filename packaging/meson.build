# For C and C++ projects. They link nothing: they include the headers and preload the library.
install_headers('../include/guard/guard.h', '../include/guard/guard.hpp', subdir: 'guard')

import('pkgconfig').generate(
  name: 'cudaguard',
  description: 'Scopes for libguard.so, which is preloaded rather than linked',
  variables: {'library': '${prefix}' / get_option('libdir') / 'libguard.so'},
)

cmake_folder = get_option('libdir') / 'cmake/cudaguard'
folders = {
  'libdir': get_option('prefix') / get_option('libdir'),
  'includedir': get_option('prefix') / get_option('includedir'),
  'version': meson.project_version(),
}
foreach name : ['cudaguardConfig.cmake', 'cudaguardConfigVersion.cmake']
  configure_file(input: name + '.in', output: name, configuration: folders, install_dir: cmake_folder)
endforeach
