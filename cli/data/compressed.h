// gzip files and zip archives, in memory.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace twite::cli {

bool is_gzip(std::string_view bytes);
std::string gunzip(std::string_view bytes);

struct ZipMember {
  std::string name;
  uint64_t flags = 0, method = 0, checksum = 0;
  uint64_t size = 0, packed_size = 0, offset = 0;
};

bool is_zip(std::string_view bytes);
std::vector<ZipMember> list_zip(std::string_view archive);
std::string unzip(std::string_view archive, const ZipMember& member);

}  // namespace twite::cli
