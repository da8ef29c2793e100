#include "support/guarded.h"

#ifdef _WIN32
#include "base/win32.h"
#else
#include <sys/mman.h>
#include <unistd.h>
#endif

#include <bit>
#include <cstring>
#include <map>
#include <mutex>
#include <new>

namespace twite::test {
namespace {

constexpr int kFill = 0xff;

#ifdef _WIN32
size_t page_size() {
  SYSTEM_INFO system;
  GetSystemInfo(&system);
  return system.dwPageSize;
}

void* reserve(size_t bytes) { return VirtualAlloc(nullptr, bytes, MEM_RESERVE, PAGE_NOACCESS); }

bool make_usable(void* pages, size_t bytes) {
  return VirtualAlloc(pages, bytes, MEM_COMMIT, PAGE_READWRITE) != nullptr;
}
#else
size_t page_size() {
  static const auto bytes = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  return bytes;
}

void* reserve(size_t bytes) {
  void* mapping = mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANON, -1, 0);
  return mapping == MAP_FAILED ? nullptr : mapping;
}

bool make_usable(void* pages, size_t bytes) {
  return mprotect(pages, bytes, PROT_READ | PROT_WRITE) == 0;
}
#endif

// Mapping costs more than most kernels under test, so mappings are kept and used again.
struct Spares {
  std::mutex mutex;
  std::multimap<size_t, std::byte*> by_size;
};

Spares& spares() {
  static Spares instance;
  return instance;
}

std::byte* take_pages(size_t bytes) {
  const std::scoped_lock lock(spares().mutex);
  if (auto spare = spares().by_size.extract(bytes)) return spare.mapped();
  void* mapping = reserve(bytes + 2 * page_size());
  if (mapping == nullptr) throw std::bad_alloc();
  std::byte* pages = static_cast<std::byte*>(mapping) + page_size();
  if (!make_usable(pages, bytes)) throw std::bad_alloc();
  return pages;
}

bool still_filled(const std::byte* begin, const std::byte* end) {
  if (begin == end) return true;
  return *begin == std::byte{kFill} &&
         std::memcmp(begin, begin + 1, static_cast<size_t>(end - begin) - 1) == 0;
}

}  // namespace

Guarded::Guarded(size_t bytes, Flush flush, size_t alignment) : size_(bytes) {
  const size_t padded = (bytes + alignment - 1) / alignment * alignment;
  pages_bytes_ = std::bit_ceil(std::max(padded, page_size()));
  pages_ = take_pages(pages_bytes_);
  std::memset(pages_, kFill, pages_bytes_);
  data_ = flush == Flush::kStart ? pages_ : pages_ + (pages_bytes_ - padded);
}

Guarded::~Guarded() {
  const std::scoped_lock lock(spares().mutex);
  spares().by_size.emplace(pages_bytes_, pages_);
}

bool Guarded::intact() const {
  return still_filled(pages_, data_) && still_filled(data_ + size_, pages_ + pages_bytes_);
}

}  // namespace twite::test
