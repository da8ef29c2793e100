# An app would link twite::twite, from find_package(twite).
add_executable(tictactoe main.cpp)
target_link_libraries(tictactoe PRIVATE twite_static)
twite_link_self_contained(tictactoe)
