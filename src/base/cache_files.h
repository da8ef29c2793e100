// Files that only save time. One that is absent, damaged or cannot be written is no error.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace twite {

// The environment's TWITE_CACHE_FOLDER, or else "twite" in the user's cache. May be empty.
std::string default_cache_folder();

// With the folders above it. Does nothing for an empty name.
void make_folders(const std::string& folder);

// `key` is a hash of all that the content depends on. With an empty `folder` nothing is kept.
struct CacheFile {
  std::string folder;
  const char* kind = "";  // The file's ending.
  uint64_t key = 0;

  // Just what write() was given under this key, or else nothing.
  std::string read() const;
  void write(std::string_view content) const;

  std::string path() const;
};

}  // namespace twite
