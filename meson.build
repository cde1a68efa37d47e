project(
  'cudaguard',
  'c',
  'cpp',
  version: '0.3.0',
  meson_version: '>=1.0',
  default_options: ['cpp_std=c++20', 'buildtype=release', 'warning_level=2'],
)

if host_machine.system() != 'linux' or host_machine.cpu_family() not in ['x86_64', 'aarch64']
  error('cudaguard supports Linux on x86-64 and aarch64 only')
endif
if host_machine.cpu_family() == 'aarch64'
  add_project_arguments('-mbranch-protection=standard', language: ['c', 'cpp'])
endif

cpp = meson.get_compiler('cpp')
python = import('python').find_installation()
threads = dependency('threads')
dl = cpp.find_library('dl')

search = run_command(python, 'tools/find_cuda_headers.py', get_option('driver_headers'), check: false)
if search.returncode() != 0
  error(search.stderr().strip())
endif
cuda_include = search.stdout().strip()
cuda_headers = declare_dependency(compile_args: ['-idirafter' + cuda_include])
root_include = include_directories('.', 'include')

# With no exception tables, a program's own exception passes through our frames unharmed.
embedded_args = ['-fno-exceptions', '-fno-rtti', '-ffunction-sections', '-fdata-sections']
# gcc 12 warns falsely of these wherever a literal is added to a std::string.
embedded_args += cpp.get_id() == 'gcc' ? ['-Wno-restrict', '-Wno-stringop-overflow'] : []

subdir('policies')
subdir('shim')
subdir('shim/pjrt')

libguard = shared_library(
  'guard',
  driver_functions,
  shim_sources,
  cpp_pch: 'tools/precompiled.hpp',
  link_args: shim_link_args,
  link_depends: 'shim/interpose/exports.map',
  link_with: [shim_parts, policies],
  install: true,
  kwargs: shim_options,
)

# The library loads this copy of libunwind from its own folder, so users need install nothing.
libunwind = get_option('libunwind')
if libunwind == ''
  libunwind = run_command(cpp.cmd_array(), '-print-file-name=libunwind.so.8', check: true).stdout().strip()
endif
if import('fs').is_absolute(libunwind)
  custom_target(
    'libunwind',
    input: ['tools/copy_libunwind.py', libunwind],
    output: ['libguard-unwind.so', 'libguard-unwind.licence'],
    command: [python, '@INPUT@', '@OUTPUT@'],
    install: true,
    install_dir: get_option('libdir'),
    install_tag: 'runtime',
  )
else
  warning('found no libunwind.so.8, so the library will walk stacks slowly, and not on fibers')
endif

subdir('simulator')
if get_option('wheel')
  subdir('python')
endif
subdir('packaging')

if get_option('tests')
  subdir('tests')
endif
