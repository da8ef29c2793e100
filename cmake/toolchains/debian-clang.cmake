# Linux on `triple`, with the NDK's tools and as near to its flags as glibc allows: Clang, lld, and a
# static libc++ and libunwind. `scripts/setup cross` unpacks those two for `debian_architecture`.
# libc++'s headers are the same on every processor, so the host's serve.

set(CMAKE_SYSTEM_NAME Linux)
set(cache $ENV{TWITE_CACHE})
if(NOT cache)
  set(cache ${CMAKE_CURRENT_LIST_DIR}/../../build/cache)
endif()
set(runtime ${cache}/libc++-${debian_architecture}/usr/lib/llvm-19/lib)
if(NOT EXISTS ${runtime}/libc++.a)
  message(FATAL_ERROR "There is no libc++ in ${runtime}. Run scripts/setup cross.")
endif()

set(CMAKE_C_COMPILER clang-19)
set(CMAKE_CXX_COMPILER clang++-19)
set(CMAKE_C_COMPILER_TARGET ${triple})
set(CMAKE_CXX_COMPILER_TARGET ${triple})
set(CMAKE_C_FLAGS_INIT "${processor_flags} -funwind-tables -fstack-protector-strong")
set(CMAKE_CXX_FLAGS_INIT "${CMAKE_C_FLAGS_INIT} -stdlib=libc++")
set(static_runtime "-L\"${runtime}\" -static-libstdc++ -static-libgcc -l:libunwind.a")
foreach(kind EXE SHARED MODULE)
  set(CMAKE_${kind}_LINKER_FLAGS_INIT "-fuse-ld=lld-19 -Qunused-arguments ${static_runtime}")
endforeach()

# The host's libraries are kept out of every search.
set(CMAKE_FIND_ROOT_PATH /usr/${triple})
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)
