# Compiler settings that all of Twite's own targets share.

option(TWITE_WERROR "Treat warnings as errors" OFF)
set(TWITE_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

# -O3 makes the library larger and slower to build, and the kernels are unrolled by hand.
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")

add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers -Wno-psabi
                    -ffunction-sections -fdata-sections)
# The NDK always adds debugging data, and the build ID hashes it, so it must name no folder of ours.
if(ANDROID)
  add_compile_options(-ffile-prefix-map=${PROJECT_SOURCE_DIR}=.
                      -ffile-prefix-map=${ANDROID_NDK}=ndk)
endif()
if(TWITE_WERROR)
  add_compile_options(-Werror)
endif()
# GCC 12 reports overlaps and overruns that are not there inside std::string and std::vector.
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  add_compile_options(-Wno-restrict)
endif()
if(MINGW)
  # A folder compiled as one unit has more sections than a plain object file can number.
  add_compile_options(-Wa,-mbig-obj)
  # There GCC 12 also takes the unused members of a std::variant for uninitialized.
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    add_compile_options(-Wno-maybe-uninitialized)
  endif()
  set(CMAKE_SHARED_LIBRARY_PREFIX "")  # twite.dll, as Java's System.loadLibrary expects.
endif()
if(TWITE_SANITIZE)
  add_compile_options(-fsanitize=${TWITE_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${TWITE_SANITIZE})
endif()
