cmake_minimum_required(VERSION 3.18)
project(guarded LANGUAGES CXX)

find_package(cudaguard 0.1 REQUIRED)

add_executable(guarded_test guarded_test.cpp)
target_link_libraries(guarded_test PRIVATE cudaguard::cudaguard)

enable_testing()
add_test(NAME guarded COMMAND guarded_test)
set_tests_properties(guarded PROPERTIES ENVIRONMENT "LD_PRELOAD=${cudaguard_LIBRARY}")
