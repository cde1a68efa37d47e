test_prefix = get_option('test_libraries')
test_libraries = {}
foreach name : ['gtest', 'gtest_main', 'benchmark']
  if test_prefix == ''
    found = cpp.find_library(name)
  else
    found = declare_dependency(
      compile_args: ['-isystem' + test_prefix / 'include'],
      link_args: ['-L' + test_prefix / 'lib', '-l' + name, '-Wl,-rpath,' + test_prefix / 'lib'],
    )
  endif
  test_libraries += {name: found}
endforeach

subdir('unit')
subdir('bench')
