# The layer that the tests put between the library and the driver. `scripts/with-vulkan` loads it.

add_library(twite_test_layer MODULE EXCLUDE_FROM_ALL layer.cpp)
target_include_directories(twite_test_layer SYSTEM PRIVATE ${twite_vulkan_include})
target_compile_options(twite_test_layer PRIVATE -O0)
target_link_options(twite_test_layer PRIVATE LINKER:-z,nodelete)
set_target_properties(twite_test_layer PROPERTIES LIBRARY_OUTPUT_DIRECTORY
                                                  ${CMAKE_CURRENT_BINARY_DIR})
configure_file(layer.json . COPYONLY)
