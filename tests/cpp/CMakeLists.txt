# One binary holds all the C++ tests. A new file under this folder is found by itself.

# Defines GTest::gtest_main. A cross build cannot link the host's copy, so it compiles the sources.
macro(twite_find_googletest)
  if(NOT CMAKE_CROSSCOMPILING AND NOT CMAKE_CXX_FLAGS MATCHES "-stdlib=")
    find_package(GTest CONFIG QUIET)
  endif()
  if(NOT TARGET GTest::gtest_main)
    set(googletest /usr/src/googletest)
    if(NOT EXISTS ${googletest}/CMakeLists.txt)
      set(folder ${PROJECT_BINARY_DIR}/downloads/googletest)
      if(TWITE_FETCH_DEPENDENCIES AND NOT EXISTS ${folder})
        twite_download(https://github.com/google/googletest/archive/refs/tags/v1.14.0.tar.gz
                       8ad598c73ad796e0d8280b082cebd82a630d73e73cd3c70057938a6501bba5d7 ${folder})
      endif()
      set(googletest ${folder}/googletest-1.14.0)
    endif()
    if(NOT EXISTS ${googletest}/CMakeLists.txt)
      message(FATAL_ERROR "The tests need GoogleTest. Install it (on Debian: libgtest-dev), or "
                          "configure with -DTWITE_BUILD_TESTS=OFF")
    endif()
    set(BUILD_GMOCK OFF CACHE BOOL "" FORCE)
    set(INSTALL_GTEST OFF CACHE BOOL "" FORCE)
    add_subdirectory(${googletest} googletest EXCLUDE_FROM_ALL)
    target_compile_options(gtest PRIVATE -O0 -w)
    target_compile_options(gtest_main PRIVATE -O0 -w)
    if(NOT TARGET GTest::gtest_main)
      add_library(GTest::gtest_main ALIAS gtest_main)
    endif()
  endif()
endmacro()
twite_find_googletest()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp *.c)
add_executable(twite_tests ${sources})
twite_unite(twite_tests)
target_include_directories(twite_tests PRIVATE . ${PROJECT_SOURCE_DIR}/src)
target_compile_definitions(twite_tests PRIVATE _FILE_OFFSET_BITS=64)
target_link_libraries(twite_tests PRIVATE twite_static GTest::gtest_main)
if(NOT APPLE)
  target_link_options(twite_tests PRIVATE LINKER:--gc-sections)
endif()
if(WIN32)
  twite_link_self_contained(twite_tests)
  add_subdirectory(../windows windows)
endif()

# Tests take longer to compile than to run. Only the helpers loop over whole tensors.
file(GLOB helpers CONFIGURE_DEPENDS support/*.cpp)
target_compile_options(twite_tests PRIVATE -O0)
if(MINGW)
  # With nothing inlined, a unit's section names pass the 10 MB that an object file can hold there.
  target_compile_options(twite_tests PRIVATE -Og)
endif()
set_source_files_properties(${helpers} PROPERTIES COMPILE_OPTIONS -O1)

# Naming the target makes CTest put CMAKE_CROSSCOMPILING_EMULATOR in front of it.
add_test(NAME twite_tests COMMAND twite_tests --gtest_brief=1
         WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
