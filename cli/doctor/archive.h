// A zip archive that may be a bomb: all that is unpacked from it counts against one budget.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "data/compressed.h"
#include "doctor/bytes.h"

namespace twite::cli {

class Package {
 public:
  // `bytes` must outlive it.
  explicit Package(std::string_view bytes)
      : bytes_(bytes), members_(list_zip(bytes)), budget_(kAllowance + kMostRatio * bytes.size()) {}

  const std::vector<ZipMember>& members() const { return members_; }

  std::string unpack(const ZipMember& member) { return unpack_from(bytes_, member); }

  // From an archive that was itself unpacked from this one.
  std::string unpack_from(std::string_view archive, const ZipMember& member) {
    constexpr uint64_t kDeflated = 8;
    if ((member.flags & 1) != 0 || (member.method != 0 && member.method != kDeflated)) {
      throw Failure("it is encrypted, or packed in a way that Java and Android cannot unpack");
    }
    // The stated size is a bound on what unzip() makes, and the packed one on what it reads.
    const uint64_t cost = std::max({member.size, member.packed_size, kLeastCost});
    if (cost > budget_) throw Failure("it unpacks to far more than a library does");
    budget_ -= cost;
    return unzip(archive, member);
  }

  // Where its content starts in the archive.
  uint64_t offset_of(const ZipMember& member) const {
    const Bytes header = Bytes(bytes_).from(member.offset);
    return member.offset + 30 + header.u16(26) + header.u16(28);
  }

 private:
  // Libraries shrink to about a third. A tiny one, which is mostly padding, shrinks far more.
  static constexpr uint64_t kMostRatio = 20;
  static constexpr uint64_t kAllowance = uint64_t{64} << 20;
  static constexpr uint64_t kLeastCost = uint64_t{16} << 10;

  std::string_view bytes_;
  std::vector<ZipMember> members_;
  uint64_t budget_;
};

}  // namespace twite::cli
