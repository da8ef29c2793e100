# Flags for the kernels. Under this folder, a source that is named after a tier is compiled for it.
# It is empty on other architectures.

include(CheckCXXSymbolExists)
check_cxx_symbol_exists(__x86_64__ cstddef TWITE_X86_64)
check_cxx_symbol_exists(__aarch64__ cstddef TWITE_ARM64)
check_cxx_symbol_exists(__arm__ cstddef TWITE_ARMV7)

set(kernel_flags -fno-math-errno)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # Scheduling before register allocation hoists loads until a full register tile spills.
  list(APPEND kernel_flags -fno-schedule-insns)
endif()

if(TWITE_X86_64)
  set(avx2_flags -mavx2 -mfma)
  set(avx512_flags -mavx512f -mavx512vl -mavx512bw -mavx512dq -mfma)
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    # GCC 12 warns about the undefined vectors inside its own AVX-512 intrinsics.
    list(APPEND avx512_flags -Wno-uninitialized -Wno-maybe-uninitialized)
  endif()
  if(MINGW AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    # GCC spills wide vectors with aligned moves, to a stack that it does not align (its bug 54412).
    list(APPEND avx2_flags -Wa,-muse-unaligned-vector-move)
    list(APPEND avx512_flags -Wa,-muse-unaligned-vector-move)
  endif()
  set(avxvnni_flags ${avx2_flags} -mavxvnni)
  set(avx512vnni_flags ${avx512_flags} -mavx512vnni)
  set(avx512bf16_flags ${avx512_flags} -mavx512bf16)
elseif(TWITE_ARM64)
  set(dotprod_flags -march=armv8.2-a+dotprod)
  set(i8mm_flags -march=armv8.2-a+dotprod+i8mm)
  set(fp16_flags -march=armv8.2-a+fp16)
elseif(TWITE_ARMV7)
  set(neon_flags -mfpu=neon)
endif()

set(tiers "scalar|sse2|avx2|avxvnni|avx512|avx512vnni|avx512bf16|neon|dotprod|i8mm|fp16")
foreach(source IN LISTS sources)
  if(NOT source MATCHES "/backends/cpu/(.+)/(${tiers})\\.cpp$")
    continue()
  endif()
  set(flags ${kernel_flags} ${${CMAKE_MATCH_2}_flags})
  if(CMAKE_MATCH_1 STREQUAL "kernels")
    list(APPEND flags -ffp-contract=fast)
  else()
    # All tiers must round to the same integers, and not all of them can fuse.
    list(APPEND flags -ffp-contract=off)
  endif()
  set_source_files_properties(${source} PROPERTIES COMPILE_OPTIONS "${flags}")
endforeach()
