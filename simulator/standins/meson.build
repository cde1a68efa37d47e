# What takes the place of NVIDIA's libraries above the driver. redirect/redirect.cpp says how.
standin_libraries = []

if not cpp.check_header('cuda_runtime_api.h', dependencies: cuda_headers)
  missing = 'the stand-ins need the headers of nvidia-cuda-crt, or of a whole CUDA toolkit'
  assert(not get_option('wheel'), missing)
  warning(missing)
  subdir_done()
endif

standin_options = simulator_options + {
  'gnu_symbol_visibility': 'hidden',
  'include_directories': [simulator_options['include_directories'], root_include],
}
standin_link_args = simulator_link_args + ['-static-libgcc', '-Wl,--gc-sections']

standin_common = static_library(
  'standin_common',
  'common/call.cpp',
  'common/driver.cpp',
  'common/library.cpp',
  kwargs: standin_options,
)

standin_sources = {
  'cudart': [
    'runtime/copies.cpp',
    'runtime/counts.cpp',
    'runtime/cuda12.cpp',
    'runtime/devices.cpp',
    'runtime/errors.cpp',
    'runtime/forwarded.cpp',
    'runtime/kernels.cpp',
    'runtime/memory.cpp',
    'runtime/variables.cpp',
  ],
  'cublas': ['cublas/blas.cpp', 'cublas/copies.cpp', 'cublas/lt.cpp'],
  'cudnn': ['cudnn/backend.cpp', 'cudnn/handle.cpp', 'cudnn/layers.cpp', 'cudnn/recurrent.cpp'],
  'cufft': ['cufft.cpp'],
  'cupti': ['cupti.cpp'],
  'curand': ['curand.cpp'],
  'cusolver': ['cusolver.cpp'],
  'cusparse': ['cusparse.cpp'],
  'nccl': [
    'nccl/buffers.cpp',
    'nccl/exchange.cpp',
    'nccl/mailbox.cpp',
    'nccl/nccl.cpp',
    'nccl/reductions.cpp',
  ],
}

foreach name, sources : standin_sources
  standin_libraries += shared_library(
    name + '_standin',
    sources,
    link_with: standin_common,
    link_args: standin_link_args + ['-Wl,--version-script=' + meson.current_source_dir() / 'exports.map'],
    link_depends: 'exports.map',
    kwargs: standin_options,
  )
endforeach

standin_libraries += shared_library(
  'cudasim_redirect',
  'redirect/nvidiactl.c',
  'redirect/patches.cpp',
  'redirect/redirect.cpp',
  'redirect/symbols.cpp',
  values_in_frameworks,
  c_args: ['-D_GNU_SOURCE', '-fvisibility=default'],
  link_args: standin_link_args + ['-Wl,--version-script=' + meson.current_source_dir() / 'redirect/exports.map'],
  link_depends: 'redirect/exports.map',
  kwargs: standin_options,
)

# Linked by path, so that no folder of the build is left in the library.
standin_libraries += shared_library(
  'cuda',
  'alias.c',
  link_args: ['-Wl,--no-as-needed', simulator_driver.full_path()],
  link_depends: simulator_driver,
)
