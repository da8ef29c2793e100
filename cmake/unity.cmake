# Most of a file's compile time goes to the headers and templates that its neighbours use too, so
# each folder is compiled as one unit. That makes a clean build several times quicker. In return, the
# names in a folder's unnamed namespaces must differ.

option(TWITE_UNITY "Compile each folder as one unit; turn it off for quicker small rebuilds" ON)

# A source that has compile options of its own stays apart, as CMake sees to. Of those named
# *_posix.cpp and *_windows.cpp, or the same with _test, only this system's are compiled.
function(twite_unite target)
  get_target_property(sources ${target} SOURCES)
  list(FILTER sources INCLUDE REGEX "\\.cpp$")
  set(other_system windows)
  if(WIN32)
    set(other_system posix)
  endif()
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(RELATIVE_PATH folder BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
    string(MAKE_C_IDENTIFIER ${folder} group)
    if(source MATCHES "_${other_system}(_test)?\\.cpp$")
      set_source_files_properties(${source} PROPERTIES HEADER_FILE_ONLY ON)
      continue()
    elseif(source MATCHES "_windows(_test)?\\.cpp$")
      string(APPEND group _windows)  # Away from the others, because of the macros in windows.h.
    endif()
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${TWITE_UNITY} UNITY_BUILD_MODE GROUP)
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    target_compile_options(${target} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-Wno-subobject-linkage>)
  endif()
endfunction()
