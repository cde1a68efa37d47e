test_prefix = get_option('test_libraries')
test_libraries = {}
if meson.is_cross_build()
  # Debian's libgtest-dev brings its source, which serves any machine.
  source = '/usr/src/googletest/googletest'
  headers = declare_dependency(compile_args: ['-isystem' + source / 'include', '-I' + source])
  foreach name, file : {'gtest': 'gtest-all.cc', 'gtest_main': 'gtest_main.cc'}
    built = static_library(name, source / 'src' / file, dependencies: headers, override_options: ['optimization=0'])
    test_libraries += {name: declare_dependency(link_with: built, dependencies: headers)}
  endforeach
  subdir('unit')
  subdir('bench')
  subdir_done()
endif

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
