# The vulkan backend needs Vulkan's headers and glslc to build, and the NDK has both. It links to
# nothing, and SPIR-V is the same everywhere, so the host's copies serve a cross build.

option(TWITE_VULKAN "Build the vulkan backend" ON)

function(twite_leave_out_vulkan reason)
  if(SKBUILD)  # `pip install .` insists on the Python package, but must not need more for it.
    set(TWITE_REQUIRE_DEPENDENCIES OFF)
  endif()
  twite_leave_out("the vulkan backend" "${reason}")
endfunction()

set(twite_vulkan_folder ${PROJECT_SOURCE_DIR}/src/backends/vulkan)
set(twite_has_vulkan OFF)
if(TWITE_VULKAN)
  file(GLOB ndk_tools ${ANDROID_NDK}/shader-tools/*)
  find_program(TWITE_GLSLC glslc HINTS ${ndk_tools} $ENV{VULKAN_SDK}/bin NO_CMAKE_FIND_ROOT_PATH)
  find_path(TWITE_VULKAN_INCLUDE_DIR vulkan/vulkan_core.h HINTS $ENV{VULKAN_SDK}/include)
  set(twite_vulkan_include ${TWITE_VULKAN_INCLUDE_DIR})
  if(NOT twite_vulkan_include AND CMAKE_CROSSCOMPILING)
    find_path(TWITE_VULKAN_INCLUDE_DIR_ON_HOST vulkan/vulkan_core.h PATHS /usr/include
              NO_CMAKE_FIND_ROOT_PATH)
    set(host ${TWITE_VULKAN_INCLUDE_DIR_ON_HOST})
    if(host)
      # The C library's headers beside them must stay unseen.
      set(twite_vulkan_include ${PROJECT_BINARY_DIR}/host/vulkan)
      file(GLOB folders ${host}/vulkan ${host}/vk_video)
      file(COPY ${folders} DESTINATION ${twite_vulkan_include} FILES_MATCHING PATTERN "*.h")
    endif()
  endif()
  if(NOT twite_vulkan_include)
    twite_leave_out_vulkan("Vulkan's headers were not found")
  elseif(NOT TWITE_GLSLC)
    twite_leave_out_vulkan("the shader compiler glslc was not found")
  else()
    set(twite_has_vulkan ON)
  endif()
endif()

# twite_choose_vulkan_sources(<list>)
# Leaves in the list either the backend, or the one source that says that it is absent.
function(twite_choose_vulkan_sources all)
  list(REMOVE_ITEM ${all} ${twite_vulkan_folder}/absent.cpp)
  if(NOT twite_has_vulkan)
    list(FILTER ${all} EXCLUDE REGEX "/src/backends/vulkan/")
    list(APPEND ${all} ${twite_vulkan_folder}/absent.cpp)
  endif()
  set(${all} ${${all}} PARENT_SCOPE)
endfunction()

# twite_add_shaders(<object library>)
function(twite_add_shaders target)
  if(NOT twite_has_vulkan)
    return()
  endif()
  target_include_directories(${target} SYSTEM PRIVATE ${twite_vulkan_include})
  file(GLOB_RECURSE shaders CONFIGURE_DEPENDS ${twite_vulkan_folder}/*.comp)
  foreach(shader IN LISTS shaders)
    cmake_path(GET shader STEM name)
    set(symbol k)
    string(REPLACE _ ";" parts ${name}_shader)
    foreach(part IN LISTS parts)
      string(SUBSTRING ${part} 0 1 initial)
      string(SUBSTRING ${part} 1 -1 rest)
      string(TOUPPER ${initial} initial)
      string(APPEND symbol ${initial}${rest})
    endforeach()
    set(stem ${CMAKE_CURRENT_BINARY_DIR}/shaders/${name})
    configure_file(${twite_vulkan_folder}/shader.cpp.in ${stem}.cpp @ONLY)
    add_custom_command(
      OUTPUT ${stem}.words
      COMMAND ${TWITE_GLSLC} --target-env=vulkan1.1 -O -mfmt=num -I ${twite_vulkan_folder}
              -MD -MF ${stem}.d -o ${stem}.words ${shader}
      DEPENDS ${shader}
      DEPFILE ${stem}.d
      COMMENT "Compiling the shader ${name}"
      VERBATIM)
    target_sources(${target} PRIVATE ${stem}.cpp ${stem}.words)
    # Clang's default is enough to pack a shader of about 12,000 words.
    set_source_files_properties(
      ${stem}.cpp PROPERTIES COMPILE_OPTIONS
                             $<$<CXX_COMPILER_ID:Clang,AppleClang>:-fconstexpr-steps=8000000>)
  endforeach()
endfunction()
