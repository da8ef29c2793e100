twite_header_library(cli11 HEADER CLI/CLI.hpp INCLUDE CLI11-2.4.2/include
  URL https://github.com/CLIUtils/CLI11/archive/refs/tags/v2.4.2.tar.gz
  SHA256 f2d893a65c3b1324c50d4e682c0cdc021dd0477ae2c048544f39eed6654b699a)
twite_header_library(json HEADER nlohmann/json.hpp INCLUDE json/include
  URL https://github.com/nlohmann/json/releases/download/v3.11.3/json.tar.xz
  SHA256 d6c65aca6b1ed68e7a182f4757257b107ae403032760ed6ef121c9d55e81757d)
twite_header_library(stb HEADER stb_image.h
  URL https://raw.githubusercontent.com/nothings/stb/f58f558c120e9b32c217290b80bad1a0729fbb2c/stb_image.h
  SHA256 594c2fe35d49488b4382dbfaec8f98366defca819d916ac95becf3e75f4200b3)

set(libraries twite_cli11 twite_json twite_stb)
set(debian_packages libcli11-dev nlohmann-json3-dev libstb-dev)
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

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(twite_cli ${sources})
twite_unite(twite_cli)
set_target_properties(twite_cli PROPERTIES OUTPUT_NAME twite)
target_compile_definitions(twite_cli PRIVATE _FILE_OFFSET_BITS=64)
target_link_libraries(twite_cli PRIVATE twite_static ${libraries})
twite_link_self_contained(twite_cli)

# These hold the large header-only libraries and no hot code: for size, they build much sooner.
set_source_files_properties(main.cpp inspect.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-Os>)
