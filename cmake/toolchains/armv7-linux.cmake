# 32-bit Arm Linux, with Debian's g++-arm-linux-gnueabihf. NEON is assumed, as the NDK assumes it.

set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR armv7-a)
set(triple arm-linux-gnueabihf)
include(${CMAKE_CURRENT_LIST_DIR}/debian-cross.cmake)
set(CMAKE_C_FLAGS_INIT -mfpu=neon)
set(CMAKE_CXX_FLAGS_INIT -mfpu=neon)
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-arm -L /usr/${triple})
