# How everything that Twite ships is linked, so that it loads anywhere and clashes with nothing.

include(CheckCXXSourceCompiles)

# Some distributions package the static C++ runtime apart from the compiler.
function(twite_check_static_runtime)
  set(CMAKE_REQUIRED_LINK_OPTIONS -static-libstdc++ -static-libgcc)
  set(CMAKE_TRY_COMPILE_TARGET_TYPE EXECUTABLE)
  check_cxx_source_compiles("#include <stdexcept>\nint main() { throw std::runtime_error(\"\"); }"
                            TWITE_HAS_STATIC_RUNTIME)
  if(NOT TWITE_HAS_STATIC_RUNTIME)
    message(STATUS "Twite: no static C++ runtime was found, so the shared one will be needed")
  endif()
endfunction()

# twite_link_self_contained(<target> [EXPORTS <pattern>...])
# Links the C++ runtime in, drops unused code, aligns segments to 16 KB as Android requires, and
# hides every symbol that does not match a pattern.
function(twite_link_self_contained target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" EXPORTS)
  if(APPLE)
    target_link_options(${target} PRIVATE LINKER:-dead_strip)
    foreach(pattern IN LISTS arg_EXPORTS)
      target_link_options(${target} PRIVATE LINKER:-exported_symbol,_${pattern})
    endforeach()
    return()
  endif()
  if(WIN32)
    target_link_options(${target} PRIVATE -static LINKER:--gc-sections
                                          LINKER:--no-insert-timestamp)
    # The symbols, which Windows' debuggers do not read, are most of the file.
    target_link_options(${target} PRIVATE $<$<CONFIG:Release>:-s>)
    # GCC 12 puts an `inline constexpr std::array` of deduced type into .data in one unit and .rdata
    # in another, which this linker takes for two definitions. Real ones fail on the other systems.
    target_link_options(${target} PRIVATE LINKER:--allow-multiple-definition)
    return()
  endif()

  target_link_options(${target} PRIVATE LINKER:--gc-sections LINKER:--as-needed
                                        LINKER:-z,max-page-size=16384)
  if(arg_EXPORTS)
    set(script ${CMAKE_CURRENT_BINARY_DIR}/${target}.exports)
    file(CONFIGURE OUTPUT ${script} CONTENT "{ global: ${arg_EXPORTS}; local: *; };\n")
    target_link_options(${target} PRIVATE "LINKER:--version-script=${script}")
    set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS ${script})
  endif()

  # A sanitizer intercepts the shared C++ runtime, and takes its own from the executable.
  if(TWITE_SANITIZE)
    return()
  endif()
  get_target_property(type ${target} TYPE)
  if(type STREQUAL "SHARED_LIBRARY")
    target_link_options(${target} PRIVATE LINKER:--no-undefined)
  endif()
  twite_check_static_runtime()
  if(TWITE_HAS_STATIC_RUNTIME)
    target_link_options(${target} PRIVATE -static-libstdc++ -static-libgcc)
  endif()
endfunction()
