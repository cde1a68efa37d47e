project(
  'cudaguard',
  'c',
  'cpp',
  version: '0.1.0',
  meson_version: '>=1.0',
  default_options: ['cpp_std=c++20', 'buildtype=release', 'warning_level=2'],
)

if host_machine.system() != 'linux' or host_machine.cpu_family() != 'x86_64'
  error('cudaguard supports Linux on x86-64 only')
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

subdir('simulator')
