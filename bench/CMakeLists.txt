add_executable(twite_peak peak.cpp)
target_link_libraries(twite_peak PRIVATE twite_static)
target_compile_options(twite_peak PRIVATE -O2 -ffp-contract=fast)

add_executable(twite_call call.c)
target_link_libraries(twite_call PRIVATE twite)
