add_executable(twite_call call.c)
target_link_libraries(twite_call PRIVATE twite)
