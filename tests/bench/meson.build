idle_driver = shared_library(
  'cuda',
  'idle_driver.c',
  soversion: '1',
  dependencies: cuda_headers,
  link_args: '-Wl,-Bsymbolic',
)
if meson.is_cross_build()
  subdir_done()  # some tests need that driver too
endif

executable(
  'calls',
  'calls.cpp',
  dependencies: [cuda_headers, dl, threads, test_libraries['benchmark']],
  link_with: idle_driver,
)

executable('member', '../driver/programs/member.c', dependencies: cuda_headers, link_with: simulator_driver)
executable('launches', 'launches.c', dependencies: cuda_headers, link_with: simulator_driver)
executable('sites', 'sites.cpp', dependencies: cuda_headers, link_with: idle_driver)
executable('spawns', 'spawns.c')
executable('starts', 'starts.c')
shared_library('cudart', 'idle_runtime.c', soversion: '13', dependencies: cuda_headers, link_with: idle_driver)
shared_library('empty', 'empty.c')
