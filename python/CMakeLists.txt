# The package is the Python files in twite/ and one native module with the library linked in. Besides
# going into a wheel, it is left importable in <build folder>/python.

find_package(Python 3.10 COMPONENTS Interpreter Development.Module)
if(NOT Python_FOUND)
  twite_leave_out("the Python package" "it needs Python 3.10 or later, with headers (python3-dev)")
  return()
endif()

execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_hint OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
find_package(nanobind CONFIG QUIET HINTS ${nanobind_hint})
if(NOT nanobind_FOUND)
  twite_leave_out("the Python package" "it needs nanobind"
                  ": run `${Python_EXECUTABLE} -m pip install nanobind`")
  return()
endif()

set(package ${PROJECT_BINARY_DIR}/python/twite)

file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/twite twite/*)
list(FILTER files EXCLUDE REGEX "__pycache__")
foreach(file IN LISTS files)
  add_custom_command(
    OUTPUT ${package}/${file}
    COMMAND ${CMAKE_COMMAND} -E copy ${CMAKE_CURRENT_SOURCE_DIR}/twite/${file} ${package}/${file}
    DEPENDS twite/${file}
    VERBATIM)
endforeach()
list(TRANSFORM files PREPEND ${package}/)

file(GLOB sources CONFIGURE_DEPENDS *.cpp *.c)
nanobind_add_module(twite_python NB_DOMAIN twite NB_SUPPRESS_WARNINGS ${sources} ${files})
twite_unite(twite_python)
# Twite's warnings are for Twite's code.
if(TARGET nanobind-static)
  target_compile_options(nanobind-static PRIVATE -w)
endif()
target_link_libraries(twite_python PRIVATE twite_static)
set_target_properties(twite_python PROPERTIES OUTPUT_NAME _native
                                              LIBRARY_OUTPUT_DIRECTORY $<1:${package}>)
twite_link_self_contained(twite_python EXPORTS PyInit__native)

if(SKBUILD)
  install(TARGETS twite_python LIBRARY DESTINATION twite)
endif()
