# 64-bit Arm Linux, which stands in for Android's arm64-v8a.

set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(triple aarch64-linux-gnu)
set(debian_architecture arm64)
set(processor_flags -march=armv8-a)
include(${CMAKE_CURRENT_LIST_DIR}/debian-clang.cmake)
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-aarch64 -L /usr/${triple})
