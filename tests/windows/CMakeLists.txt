# The tests in C again, now through twite.dll, and those of loading and unloading it.

set(capi ${PROJECT_SOURCE_DIR}/tests/cpp/capi)
add_executable(twite_dll_tests dll_test.cpp ${capi}/onnx_bytes.cpp ${capi}/plain_c.c
                               ${capi}/plain_c_test.cpp ${capi}/plain_c_training.c)
target_include_directories(twite_dll_tests PRIVATE ${PROJECT_SOURCE_DIR}/tests/cpp)
target_compile_options(twite_dll_tests PRIVATE -O0)
target_link_libraries(twite_dll_tests PRIVATE twite::twite GTest::gtest_main)
twite_link_self_contained(twite_dll_tests)
add_test(NAME twite_dll_tests COMMAND twite_dll_tests --gtest_brief=1)
