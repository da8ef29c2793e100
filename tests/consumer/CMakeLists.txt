# Somebody else's project. The tests copy it out of the checkout, and build it against an installed
# Twite or, given TWITE_SOURCE, against the sources.

cmake_minimum_required(VERSION 3.22)
project(consumer LANGUAGES C CXX)

set(CMAKE_C_STANDARD 99)
set(CMAKE_CXX_STANDARD 17)

if(TWITE_SOURCE)
  add_subdirectory(${TWITE_SOURCE} twite)
else()
  find_package(twite REQUIRED)
endif()

add_executable(from_c main.c)
add_executable(from_cpp main.cpp)
foreach(program from_c from_cpp)
  target_link_libraries(${program} PRIVATE twite::twite)
  target_compile_options(${program} PRIVATE -Wall -Wextra -Wconversion -Wshadow -pedantic -Werror)
  # Or else warnings from Twite's headers would be hidden.
  set_target_properties(${program} PROPERTIES NO_SYSTEM_FROM_IMPORTED ON)
endforeach()
