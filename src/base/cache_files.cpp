// A file is its content, and then a hash of that and the key.
#include "base/cache_files.h"

#include <cstdlib>

#include "base/error.h"
#include "base/folders.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/sink.h"
#include "base/source.h"

namespace twite {

std::string default_cache_folder() {
  if (const char* chosen = std::getenv("TWITE_CACHE_FOLDER")) return chosen;
  const std::string caches = os::user_cache_folder();
  return caches.empty() ? caches : caches + "/twite";
}

void make_folders(const std::string& folder) {
  for (size_t end = 1; end <= folder.size(); ++end) {
    if (end == folder.size() || folder[end] == '/' || folder[end] == '\\') {
      os::make_folder(folder.substr(0, end));
    }
  }
}

std::string CacheFile::path() const { return str(folder, '/', key, '.', kind); }

std::string CacheFile::read() const {
  constexpr uint64_t kMostBytes = 256 << 20;
  if (folder.empty()) return {};
  try {
    const SourcePtr file = open_file(path());
    uint64_t hash = 0;
    if (file->size() < sizeof(hash) || file->size() > kMostBytes) return {};
    std::string content(static_cast<size_t>(file->size()) - sizeof(hash), '\0');
    file->read(0, content.data(), content.size());
    file->read(content.size(), &hash, sizeof(hash));
    return hash == hash_bytes(key, content.data(), content.size()) ? content : std::string();
  } catch (const Failure&) {
    return {};
  }
}

void CacheFile::write(std::string_view content) const {
  if (folder.empty()) return;
  make_folders(folder);
  const uint64_t hash = hash_bytes(key, content.data(), content.size());
  try {
    write_file(path(), [&](Sink sink) {
      sink(content.data(), content.size());
      sink(&hash, sizeof(hash));
    });
  } catch (const Failure& failure) {
    log_line(Severity::kDebug, [&] { return str("nothing is cached: ", failure.what()); });
  }
}

}  // namespace twite
