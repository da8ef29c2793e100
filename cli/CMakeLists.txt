twite_header_library(cli11 HEADER CLI/CLI.hpp INCLUDE CLI11-2.4.2/include
  URL https://github.com/CLIUtils/CLI11/archive/refs/tags/v2.4.2.tar.gz
  SHA256 f2d893a65c3b1324c50d4e682c0cdc021dd0477ae2c048544f39eed6654b699a)
twite_header_library(json HEADER nlohmann/json.hpp INCLUDE json/include
  URL https://github.com/nlohmann/json/releases/download/v3.11.3/json.tar.xz
  SHA256 d6c65aca6b1ed68e7a182f4757257b107ae403032760ed6ef121c9d55e81757d)
twite_header_library(stb HEADER stb_image.h
  URL https://raw.githubusercontent.com/nothings/stb/f58f558c120e9b32c217290b80bad1a0729fbb2c/stb_image.h
  SHA256 594c2fe35d49488b4382dbfaec8f98366defca819d916ac95becf3e75f4200b3)
twite_zlib_library(
  URL https://github.com/madler/zlib/releases/download/v1.3.1/zlib-1.3.1.tar.gz
  SHA256 9a93b2b7dfdac77ceba5a558a580e74667dd6fede4585b91eefb60f03b72df23)

set(libraries twite_cli11 twite_json twite_stb twite_zlib)
set(debian_packages libcli11-dev nlohmann-json3-dev libstb-dev zlib1g-dev)
set(missing "")
foreach(library package IN ZIP_LISTS libraries debian_packages)
  if(NOT TARGET ${library})
    string(APPEND missing " ${package}")
  endif()
endforeach()
if(missing)
  twite_leave_out("the shell tool" "install what Debian calls${missing}")
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS *.cpp quantize/*.cpp train/*.cpp)
file(GLOB argument_sources CONFIGURE_DEPENDS arguments/*.cpp bench/*.cpp convert/*.cpp doctor/doctor.cpp)
# What reads the user's files is a library of its own, for the fuzz targets.
file(GLOB reader_sources CONFIGURE_DEPENDS data/*.cpp doctor/*.cpp array.cpp exif.cpp files.cpp
     image.cpp labels.cpp npy.cpp photo.cpp sound.cpp stb_image.cpp system_*.cpp text.cpp)
list(REMOVE_ITEM reader_sources ${argument_sources})
list(REMOVE_ITEM sources ${reader_sources})
add_executable(twite_cli ${sources})
add_library(twite_cli_arguments OBJECT ${argument_sources})
add_library(twite_cli_readers OBJECT ${reader_sources})
foreach(target twite_cli twite_cli_arguments twite_cli_readers)
  twite_unite(${target})
  target_include_directories(${target} PUBLIC .)
  target_compile_definitions(${target} PRIVATE _FILE_OFFSET_BITS=64)
  target_link_libraries(${target} PUBLIC twite_static ${libraries})
endforeach()
target_link_libraries(twite_cli PRIVATE twite_cli_arguments twite_cli_readers)
set_target_properties(twite_cli PROPERTIES OUTPUT_NAME twite)
twite_link_self_contained(twite_cli)
option(TWITE_STATIC_TOOL "Link the C library into the tool too, so that it runs on any Linux" OFF)
if(TWITE_STATIC_TOOL)
  target_link_options(twite_cli PRIVATE -static $<$<CONFIG:Release>:-s>)
endif()
if(MINGW)
  target_link_options(twite_cli PRIVATE -municode)  # Starts at wmain.
endif()

# These hold the large header-only libraries and no hot code: for size, they build much sooner.
target_compile_options(twite_cli_arguments PRIVATE $<$<CONFIG:Release>:-Os>)
set_source_files_properties(inspect.cpp placement.cpp quantize/summary.cpp
                            PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-Os>)
