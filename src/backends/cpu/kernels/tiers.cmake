# Flags for the kernels. Each tier's file is empty on other architectures.

set(folder ${CMAKE_CURRENT_LIST_DIR})
set(kernel_flags -ffp-contract=fast -fno-math-errno)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # Scheduling before register allocation hoists loads until a full register tile spills.
  list(APPEND kernel_flags -fno-schedule-insns)
endif()

include(CheckCXXSymbolExists)
check_cxx_symbol_exists(__x86_64__ cstddef TWITE_X86_64)
check_cxx_symbol_exists(__arm__ cstddef TWITE_ARMV7)

foreach(tier scalar sse2 avx2 avx512 neon)
  set(${tier}_flags ${kernel_flags})
endforeach()
if(TWITE_X86_64)
  list(APPEND avx2_flags -mavx2 -mfma)
  list(APPEND avx512_flags -mavx512f -mavx512vl -mavx512bw -mavx512dq -mfma)
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    # GCC 12 warns about the undefined vectors inside its own AVX-512 intrinsics.
    list(APPEND avx512_flags -Wno-uninitialized -Wno-maybe-uninitialized)
  endif()
  if(MINGW AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    # GCC spills wide vectors with aligned moves, to a stack that it does not align (its bug 54412).
    list(APPEND avx2_flags -Wa,-muse-unaligned-vector-move)
    list(APPEND avx512_flags -Wa,-muse-unaligned-vector-move)
  endif()
elseif(TWITE_ARMV7)
  list(APPEND neon_flags -mfpu=neon)
endif()
foreach(tier scalar sse2 avx2 avx512 neon)
  set_source_files_properties(${folder}/${tier}.cpp PROPERTIES COMPILE_OPTIONS "${${tier}_flags}")
endforeach()
