#include "bundle.h"

#include <zlib.h>

#include <algorithm>
#include <cstdint>

namespace twite::fuzz {
namespace {

constexpr std::string_view kMark = "\n#member ";

std::string little_endian(uint64_t value, size_t width) {
  std::string bytes;
  for (; bytes.size() < width; value >>= 8) bytes += static_cast<char>(value);
  return bytes;
}

std::string zeros(size_t count) { return little_endian(0, count); }

}  // namespace

std::vector<Member> split_bundle(std::string_view input) {
  std::vector<Member> members;
  while (input.starts_with(kMark)) {
    input.remove_prefix(kMark.size());
    const std::string_view part = input.substr(0, input.find(kMark));
    const std::string_view name = part.substr(0, part.find('\n'));
    const std::string_view content = part.substr(std::min(name.size() + 1, part.size()));
    members.push_back({std::string(name), std::string(content)});
    input.remove_prefix(part.size());
  }
  return members;
}

std::string join_bundle(const std::vector<Member>& members) {
  std::string bundle;
  for (const auto& [name, content] : members) bundle += std::string(kMark) + name + '\n' + content;
  return bundle;
}

std::string as_file(std::string_view input) {
  const std::vector<Member> members = split_bundle(input);
  if (members.empty()) return std::string(input);
  std::string files;
  std::string directory;
  for (const auto& [name, content] : members) {
    const uLong sum = crc32_z(0, reinterpret_cast<const Bytef*>(content.data()), content.size());
    const std::string size = little_endian(content.size(), 4);
    // From the version that is needed to the length of the extra field, both headers are alike.
    const std::string common =
        zeros(10) + little_endian(sum, 4) + size + size + little_endian(name.size(), 2) + zeros(2);
    directory += "PK\1\2" + zeros(2) + common + zeros(10) + little_endian(files.size(), 4) + name;
    files += "PK\3\4" + common + name + content;
  }
  const std::string count = little_endian(members.size(), 2);
  return files + directory + "PK\5\6" + zeros(4) + count + count +
         little_endian(directory.size(), 4) + little_endian(files.size(), 4) + zeros(2);
}

}  // namespace twite::fuzz
