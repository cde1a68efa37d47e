project('guarded', 'cpp')

cudaguard = dependency('cudaguard')

test(
  'guarded',
  executable('guarded_test', 'guarded_test.cpp', dependencies: cudaguard),
  env: {'LD_PRELOAD': cudaguard.get_variable('library')},
)
