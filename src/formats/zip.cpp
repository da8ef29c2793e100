#include "formats/zip.h"

#include <algorithm>

#include "base/checked.h"
#include "base/error.h"
#include "base/limits.h"

namespace twite {
namespace {

constexpr uint64_t kSeeZip64 = 0xFFFFFFFF;

void require_whole_zip(bool holds) {
  if (holds) return;
  fail(Code::kInvalidModel, "the archive is truncated or damaged; download or copy it again");
}

std::string zip_bytes(const Source& source, uint64_t offset, uint64_t size) {
  require_whole_zip(offset <= source.size() && size <= source.size() - offset);
  require_within(LimitKind::kStructureSize, size);
  std::string bytes(checked_cast<size_t>(size), '\0');
  source.read(offset, bytes.data(), bytes.size());
  return bytes;
}

std::string_view zip_part(std::string_view bytes, uint64_t at, uint64_t size) {
  require_whole_zip(at <= bytes.size() && size <= bytes.size() - at);
  return bytes.substr(static_cast<size_t>(at), static_cast<size_t>(size));
}

uint64_t zip_field(std::string_view bytes, uint64_t at, size_t width) {
  const std::string_view field = zip_part(bytes, at, width);
  uint64_t value = 0;
  for (size_t i = width; i-- > 0;) value = value << 8 | static_cast<unsigned char>(field[i]);
  return value;
}

// An archive that was appended to a file may count its offsets from its own `start`.
std::string zip_directory(const Source& source, uint64_t& start) {
  constexpr uint64_t kEndAndLongestComment = 20 + 22 + 0xFFFF;
  const uint64_t size = std::min(source.size(), kEndAndLongestComment);
  const std::string tail = zip_bytes(source, source.size() - size, size);
  const size_t end = tail.rfind("PK\5\6");
  require_whole_zip(end != std::string::npos);
  if (end < 20 || zip_part(tail, end - 20, 4) != "PK\6\7") {
    const uint64_t length = zip_field(tail, end + 12, 4);
    const uint64_t offset = zip_field(tail, end + 16, 4);
    const uint64_t stop = source.size() - size + end;
    require_whole_zip(offset + length <= stop);
    start = stop - length - offset;
    return zip_bytes(source, start + offset, length);
  }
  const std::string record = zip_bytes(source, zip_field(tail, end - 12, 8), 56);
  require_whole_zip(record.starts_with("PK\6\6"));
  return zip_bytes(source, zip_field(record, 48, 8), zip_field(record, 40, 8));
}

std::string_view zip64_fields(std::string_view extra) {
  for (uint64_t at = 0; at + 4 <= extra.size(); at += 4 + zip_field(extra, at + 2, 2)) {
    if (zip_field(extra, at, 2) == 1) return zip_part(extra, at + 4, zip_field(extra, at + 2, 2));
  }
  return {};
}

}  // namespace

Zip::Zip(SourcePtr source) : source_(std::move(source)) {
  uint64_t start = 0;
  const std::string directory = zip_directory(*source_, start);
  constexpr uint64_t kMemberBytes = 128;
  Tally structure(LimitKind::kStructureSize);
  for (uint64_t at = 0; at < directory.size();) {
    const std::string_view entry = zip_part(directory, at, 46);
    require_whole_zip(entry.starts_with("PK\1\2"));
    const std::string_view name = zip_part(directory, at + 46, zip_field(entry, 28, 2));
    const std::string_view extra =
        zip_part(directory, at + 46 + name.size(), zip_field(entry, 30, 2));
    structure.add(kMemberBytes + name.size());
    uint64_t wide = 0;
    const auto number = [&](uint64_t place) {
      const uint64_t value = zip_field(entry, place, 4);
      return value == kSeeZip64 ? zip_field(zip64_fields(extra), 8 * wide++, 8) : value;
    };
    Member& member = members_[std::string(name)];
    member.size = number(24);
    const uint64_t packed_size = number(20);
    member.header = start + number(42);
    member.stored = zip_field(entry, 10, 2) == 0 && (zip_field(entry, 8, 2) & 1) == 0;
    require_whole_zip(!member.stored || packed_size == member.size);
    at += 46 + name.size() + extra.size() + zip_field(entry, 32, 2);
  }
}

Zip::Extent Zip::locate(const std::string& name) const {
  const auto found = members_.find(name);
  if (found == members_.end()) fail(Code::kInvalidModel, "the archive lacks ", quote(name));
  const Member& member = found->second;
  if (!member.stored) {
    fail(Code::kUnsupported, quote(name), " is compressed or encrypted in the archive; use the ",
         "file as it was saved, or pack it again with `zip -0`");
  }
  const std::string header = zip_bytes(*source_, member.header, 30);
  require_whole_zip(header.starts_with("PK\3\4"));
  const uint64_t offset = member.header + 30 + zip_field(header, 26, 2) + zip_field(header, 28, 2);
  require_whole_zip(offset <= source_->size() && member.size <= source_->size() - offset);
  return {offset, member.size};
}

std::string Zip::read(const std::string& name) const {
  const Extent extent = locate(name);
  return zip_bytes(*source_, extent.offset, extent.size);
}

}  // namespace twite
