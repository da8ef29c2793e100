# x86-64 Linux, which stands in for Android's x86_64. That ABI promises SSE4.2 and POPCNT.

set(CMAKE_SYSTEM_PROCESSOR x86_64)
set(triple x86_64-linux-gnu)
set(debian_architecture amd64)
set(processor_flags "-msse4.2 -mpopcnt")
include(${CMAKE_CURRENT_LIST_DIR}/debian-clang.cmake)
