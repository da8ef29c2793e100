# Keeps the library small where an app has to carry it. Most of the code runs once, while a model
# loads, so it is compiled for size. Kernels, the runtime and training steps stay compiled for speed.

set(small_by_default OFF)
if(ANDROID)
  set(small_by_default ON)
endif()
option(TWITE_SMALL "Compile what runs only while a model loads for size; needs Clang and lld"
       ${small_by_default})

# How the paths of such sources begin, under src. The wire readers in `formats` itself loop over
# weights, and `graph` also evaluates sizes and constants, so those are not here.
set(twite_cold_paths
    backends/nnapi/ "backends/vulkan/" autodiff/ doctor/ "formats/[^/]+/" passes/
    "capi/([a-z_]*options|data_files|devices|doctor|model_info|network|quantizer|report)"
    "formats/(data_files|model_file|recognize|spec_notes|zip)"
    "graph/(builder|decompose|float_sizes|flow|infer|knowledge|make|ops|printer|quantized|regions|tracking)"
    "rl/(files|given_model|models|options)"
    "runtime/(audition|backend_choice|options|partition|program|report|sample|steering)"
    "quantize/(activations|calibration|convert|layers|prepare|quantizer|weights)"
    "train/(checkpoint|example_axes|layers|lifting|loss|network/|options|patterns|plan_file)"
    "train/(quantized_parts|subject)")

# twite_take_cold_sources(<list> <cold list>)
# Moves the sources that are to be compiled for size from the first list to the second.
function(twite_take_cold_sources all cold)
  list(JOIN twite_cold_paths "|" beginnings)
  set(${cold} "")
  foreach(source IN LISTS ${all})
    cmake_path(RELATIVE_PATH source BASE_DIRECTORY ${PROJECT_SOURCE_DIR} OUTPUT_VARIABLE path)
    if(TWITE_SMALL AND path MATCHES "^src/(${beginnings})")
      list(APPEND ${cold} ${source})
      list(REMOVE_ITEM ${all} ${source})
    endif()
  endforeach()
  set(${all} ${${all}} PARENT_SCOPE)
  set(${cold} ${${cold}} PARENT_SCOPE)
endfunction()

# twite_add_cold_objects(<like> <libraries> <source>...)
# Compiles the sources as the object library <like> does, but for size, and adds them to each library.
# They come last, so that of a template which both kinds use, the linker keeps the fast copy.
function(twite_add_cold_objects like libraries)
  if(NOT ARGN)
    return()
  endif()
  add_library(twite_cold_objects OBJECT ${ARGN})
  foreach(property COMPILE_DEFINITIONS COMPILE_OPTIONS INCLUDE_DIRECTORIES)
    set_property(TARGET twite_cold_objects PROPERTY ${property}
                                                    $<TARGET_PROPERTY:${like},${property}>)
  endforeach()
  target_compile_options(twite_cold_objects PRIVATE $<$<NOT:$<CONFIG:Debug>>:-Oz>)
  twite_unite(twite_cold_objects)
  foreach(library IN LISTS libraries)
    target_sources(${library} PRIVATE $<TARGET_OBJECTS:twite_cold_objects>)
  endforeach()
endfunction()

if(TWITE_SMALL)
  # Folds identical functions, unless their addresses are taken.
  add_link_options(LINKER:--icf=safe)
endif()
# Android's packed relocations came with API 23. RELR is smaller yet, but needs API 28.
if(ANDROID AND ANDROID_PLATFORM_LEVEL GREATER_EQUAL 23)
  add_link_options(LINKER:--pack-dyn-relocs=android)
endif()
