// The sources that need no system call. Files are in file_source.cpp.

#include "base/source.h"

#include <cstring>

#include "base/error.h"
#include "base/memory.h"
#include "base/source_names.h"

namespace twite {
namespace {

class MemorySource final : public Source {
 public:
  MemorySource(const void* data, size_t bytes, Buffer owned)
      : data_(static_cast<const std::byte*>(data)), bytes_(bytes), owned_(std::move(owned)) {}

  uint64_t size() const override { return bytes_; }
  std::string description() const override { return "the model in memory"; }
  void read(uint64_t offset, void* target, size_t bytes) const override {
    require_inside(offset, bytes);
    if (bytes != 0) std::memcpy(target, data_ + offset, bytes);
  }

 private:
  const std::byte* data_;
  size_t bytes_;
  Buffer owned_;
};

class NamedSource final : public Source {
 public:
  NamedSource(SourcePtr source, std::string description)
      : source_(std::move(source)), description_(std::move(description)) {}

  uint64_t size() const override { return source_->size(); }
  std::string description() const override { return description_; }
  void read(uint64_t offset, void* target, size_t bytes) const override {
    require_inside(offset, bytes);
    in_context([&] { return description_; }, [&] { source_->read(offset, target, bytes); });
  }

 private:
  SourcePtr source_;
  std::string description_;
};

bool stays_inside(std::string_view path) {
  // Both separators and drive letters count everywhere, so a model means the same on each system.
  constexpr std::string_view kSeparators = "/\\";
  if (path.empty() || path.find_first_of(kSeparators) == 0) return false;
  if (path.find('\0') != std::string_view::npos) return false;
  if (path.size() >= 2 && path[1] == ':') return false;
  for (;;) {
    const size_t end = path.find_first_of(kSeparators);
    // Windows drops the dots and spaces at the end of a name.
    const std::string_view name = path.substr(0, end);
    if (name.starts_with("..") && name.find_first_not_of(". ") == std::string_view::npos) {
      return false;
    }
    if (end == std::string_view::npos) return true;
    path.remove_prefix(end + 1);
  }
}

}  // namespace

void Source::require_inside(uint64_t offset, size_t bytes) const {
  if (offset <= size() && bytes <= size() - offset) return;
  fail(Code::kInvalidModel, description(), " is truncated or damaged: it has ", size(),
       " bytes, but ", bytes, " are needed at offset ", offset);
}

void require_stays_inside(const std::string& relative) {
  if (stays_inside(relative)) return;
  fail(Code::kInvalidModel, "the path ", quote(relative),
       " is refused: a model may name only files inside its own folder");
}

SourcePtr named(SourcePtr source, std::string description) {
  return std::make_shared<NamedSource>(std::move(source), std::move(description));
}

SourcePtr open_file_in(const std::string& folder, const std::string& relative) {
  require_stays_inside(relative);
  return open_file(folder.empty() || folder.ends_with('/') ? folder + relative
                                                           : str(folder, '/', relative));
}

SourcePtr copy_memory(const void* data, size_t bytes) {
  Buffer copy(bytes);
  std::byte* copied = copy.data();
  if (bytes != 0) std::memcpy(copied, data, bytes);
  return std::make_shared<MemorySource>(copied, bytes, std::move(copy));
}

SourcePtr borrow_memory(const void* data, size_t bytes) {
  return std::make_shared<MemorySource>(data, bytes, Buffer());
}

}  // namespace twite
