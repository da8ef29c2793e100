# Keeps the library small where an app has to carry it. Its sources are of three kinds:
#
#   cold  -Oz  runs once for a model, or only hands a call on
#   warm  -Os  runs for each call or step, and has no loop that vectors would speed up
#   hot   -O2  all others: the kernels, and whatever else loops over a tensor's elements
#
# The cold and the warm are optimized together at the link. The hot stay out of that, so their code
# is what it would be in any build.

set(small_by_default OFF)
if(ANDROID)
  set(small_by_default ON)
endif()
option(TWITE_SMALL "Compile all but the inner loops for size; needs Clang 17 or later, and lld"
       ${small_by_default})

# How the paths of the sources begin, under src. One that is in both lists is cold.
set(twite_cold_paths
    autodiff/ bench/ capi/ convert/ doctor/ "formats/[^/]+/" passes/
    "backends/(cpu/half_product/(compile|packing)|drivers|nnapi/|vulkan/|weight_cache)"
    "base/(cache_files|cores|errno|error|file_source|folders|libraries|log|sensors|sink|source)"
    "base/(name_lists|system|text)"
    "formats/(data_files|folder|model_file|recognize|spec_notes|tensor_names|zip)"
    "graph/(builder|decompose|float_sizes|flow|infer|knowledge|make|ops|printer|quantized)"
    "graph/(editing|regions|tracking)"
    "rl/(files|given_model|models|options)"
    "runtime/(audition|backend_choice|options|partition|program|report|rounded_steps|sample)"
    "runtime/(node_kernels|steering|wiring)"
    "quantize/(activations|calibration|convert|layers|prepare|quantizer|weights)"
    "train/(checkpoint|example_axes|identity|layers|lifting|loss|network/|options|patterns)"
    "train/(plan_file|quantized_parts|snapshot|subject)")
set(twite_warm_paths
    "backends/(driver_thread|memory_plan|reference/|verify_plan)"
    "formats/(flatbuffer|json)"
    "graph/(graph|size)"
    "rl/(agent|learn|priorities|replay|table)"
    "runtime/(carry|control|execution|fixed_value|frame|model|multiply_adds|signature)"
    "runtime/(standing_plan|state|strips|tensor_list|variants)"
    "train/(fit|learner|plan|trainer|turns)")
set(twite_cold_level -Oz)
set(twite_warm_level -Os)

# twite_trim_metadata(<target>)
# For the library's objects, and for any target that derives from the library's classes.
function(twite_trim_metadata target)
  if(TWITE_SMALL)
    # Exceptions need neither RTTI nor tables that can unwind from the middle of an epilogue.
    target_compile_options(${target} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-fno-rtti>
                                             -fno-asynchronous-unwind-tables)
  endif()
endfunction()

# twite_compile_for_size(<target> <cold or warm>)
function(twite_compile_for_size target kind)
  if(TWITE_SMALL)
    target_compile_options(${target} PRIVATE $<$<NOT:$<CONFIG:Debug>>:${twite_${kind}_level}>
                                             $<$<NOT:$<CONFIG:Debug>>:-flto>)
  endif()
endfunction()

# twite_take_sources(<list> <cold or warm>)
# Moves the sources of that kind from the list to twite_cold_sources or twite_warm_sources.
function(twite_take_sources all kind)
  set(taken "")
  foreach(source IN LISTS ${all})
    cmake_path(RELATIVE_PATH source BASE_DIRECTORY ${PROJECT_SOURCE_DIR} OUTPUT_VARIABLE path)
    foreach(beginning IN LISTS twite_${kind}_paths)
      if(TWITE_SMALL AND path MATCHES "^src/${beginning}")
        list(APPEND taken ${source})
        list(REMOVE_ITEM ${all} ${source})
        break()
      endif()
    endforeach()
  endforeach()
  set(${all} ${${all}} PARENT_SCOPE)
  set(twite_${kind}_sources ${taken} PARENT_SCOPE)
endfunction()

# twite_add_small_objects(<like> <library>...)
# Compiles the taken sources as the object library <like> does, but for size, and adds them to each
# library. They come last, so that of a template which several kinds use, the fastest copy is kept.
function(twite_add_small_objects like)
  if(NOT TWITE_SMALL)
    return()
  endif()
  foreach(kind warm cold)
    set(objects twite_${kind}_objects)
    add_library(${objects} OBJECT ${twite_${kind}_sources})
    foreach(property COMPILE_DEFINITIONS COMPILE_OPTIONS INCLUDE_DIRECTORIES)
      set_property(TARGET ${objects} PROPERTY ${property} $<TARGET_PROPERTY:${like},${property}>)
    endforeach()
    twite_compile_for_size(${objects} ${kind})
    twite_unite(${objects})
    foreach(library IN LISTS ARGN)
      target_sources(${library} PRIVATE $<TARGET_OBJECTS:${objects}>)
    endforeach()
  endforeach()
endfunction()

if(TWITE_SMALL)
  add_link_options(
    -flto
    # Folds identical functions, so no code may tell two functions apart by their addresses. The
    # linker cannot fold those that catch or clean up, and the optimizer does.
    LINKER:--icf=all LINKER:--plugin-opt=-enable-merge-functions
    # The outliner does not count the 28 bytes of unwind tables that each new function takes.
    LINKER:--plugin-opt=-outliner-benefit-threshold=28
    # The Java interface calls the C functions directly, and strings share their ends.
    LINKER:-Bsymbolic-functions LINKER:-O2)
endif()
# Android's packed relocations came with API 23. RELR is smaller yet, but needs API 28.
if(ANDROID AND ANDROID_PLATFORM_LEVEL GREATER_EQUAL 23)
  add_link_options(LINKER:--pack-dyn-relocs=android)
endif()
