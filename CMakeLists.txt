cmake_minimum_required(VERSION 3.22)

file(STRINGS include/twite/twite.h version_line REGEX "^#define TWITE_VERSION ")
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version_line}")
project(twite VERSION ${version} LANGUAGES C CXX)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

option(TWITE_BUILD_TESTS "Build the C++ tests" OFF)

include(cmake/options.cmake)
add_subdirectory(src)

if(TWITE_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests/cpp)
endif()
