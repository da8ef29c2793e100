# 32-bit Arm Linux, which stands in for Android's armeabi-v7a: Thumb-2 with NEON, as the NDK has it.

set(CMAKE_SYSTEM_PROCESSOR armv7-a)
set(triple arm-linux-gnueabihf)
set(debian_architecture armhf)
set(processor_flags "-march=armv7-a -mthumb -mfpu=neon")
include(${CMAKE_CURRENT_LIST_DIR}/debian-clang.cmake)
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-arm -L /usr/${triple})
