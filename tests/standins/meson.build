# Libraries that let the frameworks' CUDA builds run over the simulator. recipes.py says which
# framework needs which.
standins = [
  shared_library('nvidiactl_standin', 'nvidiactl.c', c_args: '-D_GNU_SOURCE'),
  shared_library('cudnn', 'cudnn.c', soversion: '9'),
]

if not cpp.check_header('cuda_runtime_api.h', dependencies: cuda_headers)
  warning('No stand-in runtime: it needs the headers of a whole CUDA toolkit')
  subdir_done()
endif

standin_options = {
  'dependencies': [cuda_headers, dl, threads],
  'gnu_symbol_visibility': 'hidden',
  'override_options': ['optimization=1'],
}

standin_runtime = static_library(
  'runtime',
  'runtime/call.cpp',
  'runtime/copies.cpp',
  'runtime/devices.cpp',
  'runtime/driver.cpp',
  'runtime/errors.cpp',
  'runtime/graphs.cpp',
  'runtime/kernels.cpp',
  'runtime/memory.cpp',
  'runtime/streams.cpp',
  kwargs: standin_options,
)

# One runtime in three wrappings, because the frameworks reach theirs in three ways.
standin_runtimes = {
  # Linked: found first, while NVIDIA's library still supplies the names that this one lacks.
  'cudart_standin': {'sources': [], 'exports': 'exports.map', 'naming': {}},
  # Opened by name: has the name of NVIDIA's library.
  'cudart': {'sources': [], 'exports': 'exports.map', 'naming': {'soversion': '13'}},
  # Linked statically: see runtime/redirect.cpp.
  'cudart_redirect': {'sources': 'runtime/redirect.cpp', 'exports': 'redirect.map', 'naming': {}},
}

foreach name, wrapping : standin_runtimes
  exports = meson.current_source_dir() / 'runtime' / wrapping['exports']
  standins += shared_library(
    name,
    wrapping['sources'],
    link_whole: standin_runtime,
    link_args: ['-static-libstdc++', '-Wl,-Bsymbolic', '-Wl,--version-script=' + exports],
    link_depends: exports,
    kwargs: standin_options + wrapping['naming'],
  )
endforeach
