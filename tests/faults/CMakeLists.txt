# The tests that make the system fail under the library. The linker sends the library's calls to
# injection.cpp, so the objects are the ones that ship, with no hook in them.

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
set(shared_with_tests ../cpp/capi/onnx_bytes.cpp ../cpp/support/allocations.cpp
                      ../cpp/support/folder.cpp ../cpp/support/no_cache.cpp)
add_executable(twite_fault_tests ${sources} ${shared_with_tests})
set_target_properties(twite_fault_tests PROPERTIES UNITY_BUILD ${TWITE_UNITY}
                                                   UNITY_BUILD_BATCH_SIZE 0)
# One defines the C library's functions, and the other has names that twite.hpp has too.
set_source_files_properties(injection.cpp software_driver.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_include_directories(twite_fault_tests PRIVATE .. ../cpp ${PROJECT_SOURCE_DIR}/src)
target_compile_definitions(twite_fault_tests PRIVATE _FILE_OFFSET_BITS=64
                           TWITE_FAULT_MODELS="${CMAKE_CURRENT_SOURCE_DIR}/models")
target_compile_options(twite_fault_tests PRIVATE -Og)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  target_compile_options(twite_fault_tests PRIVATE -Wno-subobject-linkage)
endif()
if(NOT TARGET GTest::gtest_main)
  find_package(GTest CONFIG REQUIRED)
endif()
target_link_libraries(twite_fault_tests PRIVATE twite_static GTest::gtest_main)

set(wrapped close flock fstat64 fsync lstat64 mmap64 munmap open64 opendir pread64 pthread_create
            pthread_join readdir64 rename stat64 write)
# A sanitizer has its own malloc, which cannot be replaced.
if(TWITE_SANITIZE)
  list(APPEND wrapped malloc posix_memalign)
  target_compile_definitions(twite_fault_tests PRIVATE TWITE_WRAPS_MALLOC)
endif()
list(TRANSFORM wrapped PREPEND LINKER:--wrap=)
target_link_options(twite_fault_tests PRIVATE ${wrapped} LINKER:--gc-sections)

add_test(NAME twite_fault_tests COMMAND twite_fault_tests --gtest_brief=1)
