# Most of a file's compile time goes to the headers and templates that its neighbours use too, so
# each folder is compiled as one unit. That makes a clean build several times quicker. In return, the
# names in a folder's unnamed namespaces must differ.

option(TWITE_UNITY "Compile each folder as one unit; turn it off for quicker small rebuilds" ON)

# A source that has compile options of its own stays apart, as CMake sees to.
function(twite_unite target)
  get_target_property(sources ${target} SOURCES)
  list(FILTER sources INCLUDE REGEX "\\.cpp$")
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(RELATIVE_PATH folder BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
    string(MAKE_C_IDENTIFIER ${folder} group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${TWITE_UNITY} UNITY_BUILD_MODE GROUP)
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    target_compile_options(${target} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-Wno-subobject-linkage>)
  endif()
endfunction()
