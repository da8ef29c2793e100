# One binary holds all the fuzz targets. docs/testing.md describes them.

if(NOT TARGET twite_cli_readers)
  message(FATAL_ERROR "The fuzz targets need the shell tool's readers: set TWITE_BUILD_CLI")
endif()

# The target for sequences of calls takes its functions from the headers, so that it misses none.
file(GLOB headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/include/twite/c/*.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${headers})
set(functions "")
foreach(header IN LISTS headers)
  file(READ ${header} text)
  string(REGEX MATCHALL "\nTWITE_API [^(]*\\(" declarations "${text}")
  list(TRANSFORM declarations REPLACE ".*(twite_[a-z0-9_]+)\\(" "TWITE_FUNCTION(\\1)\n")
  string(APPEND functions ${declarations})
endforeach()
file(CONFIGURE OUTPUT functions.inc CONTENT "${functions}")

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(twite_fuzz ${sources} ${PROJECT_SOURCE_DIR}/tests/cpp/capi/onnx_bytes.cpp)
target_include_directories(twite_fuzz PRIVATE . ../cpp ${PROJECT_SOURCE_DIR}/src
                                              ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(twite_fuzz PRIVATE twite_cli_readers)
target_link_options(twite_fuzz PRIVATE -fsanitize=fuzzer LINKER:--gc-sections)
target_compile_options(twite_fuzz PRIVATE -O0)
twite_unite(twite_fuzz)
set_source_files_properties(mutators.cpp PROPERTIES COMPILE_OPTIONS "-O1;-fno-sanitize=all")
# The library and its C++ header have the same names for different things.
set_source_files_properties(tool_readers.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# The fuzzer is guided by the code that decides things. Counting in loops over elements would only
# slow it down, and the other tests of this build too.
foreach(target twite_objects twite_cli_readers)
  target_compile_options(${target} PRIVATE -fsanitize=fuzzer-no-link
                         -fsanitize-coverage-ignorelist=${CMAKE_CURRENT_SOURCE_DIR}/unguided.txt)
endforeach()
