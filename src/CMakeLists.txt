# Everything is compiled once, into twite_objects. The shared library and the static one, which the
# tool, the Python module and the tests link, are both made of those objects.

find_package(Threads REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
twite_choose_vulkan_sources(sources)
twite_take_sources(sources cold)
twite_take_sources(sources warm)
add_library(twite_objects OBJECT ${sources})
target_include_directories(twite_objects PRIVATE . ../include)
target_compile_definitions(twite_objects PRIVATE TWITE_BUILDING _FILE_OFFSET_BITS=64)
twite_trim_metadata(twite_objects)
twite_unite(twite_objects)
twite_add_shaders(twite_objects)
set_source_files_properties(doctor/left_out.cpp PROPERTIES INCLUDE_DIRECTORIES
                                                           ${CMAKE_CURRENT_BINARY_DIR}/doctor)

include(backends/cpu/tiers.cmake)

add_library(twite_static STATIC EXCLUDE_FROM_ALL $<TARGET_OBJECTS:twite_objects>)
target_include_directories(twite_static PUBLIC ../include)
target_compile_definitions(twite_static PUBLIC TWITE_STATIC)
target_link_libraries(twite_static PUBLIC Threads::Threads ${CMAKE_DL_LIBS})

add_library(twite SHARED $<TARGET_OBJECTS:twite_objects>)
twite_add_small_objects(twite_objects twite twite_static)
if(TWITE_SMALL)
  target_sources(twite PRIVATE ../cmake/no_demangler.c)
  # What the link compiles, for `make packaging` to see which C functions it calls.
  target_link_options(twite PRIVATE LINKER:--lto-obj-path=${CMAKE_CURRENT_BINARY_DIR}/linked.o)
endif()
add_library(twite::twite ALIAS twite)
target_include_directories(twite PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(twite PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
# The ABI only grows, so its number stays, whatever the version.
set_target_properties(twite PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
twite_link_self_contained(twite EXPORTS "twite_*" "Java_dev_twite_*")
