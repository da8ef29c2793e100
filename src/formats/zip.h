// The directory of a zip archive, Zip64 included. Members are read in place, so none is inflated.
#pragma once

#include <map>

#include "base/source.h"

namespace twite {

class Zip {
 public:
  struct Extent {
    uint64_t offset = 0;
    uint64_t size = 0;
  };
  struct Member {
    uint64_t header = 0;
    uint64_t size = 0;
    bool stored = false;  // Neither compressed nor encrypted.
  };

  explicit Zip(SourcePtr source);  // Fails with kInvalidModel for a damaged or truncated one.

  const SourcePtr& source() const { return source_; }
  const std::map<std::string, Member>& members() const { return members_; }

  // Each fails for a member that is missing, is not stored, or does not lie inside the file.
  Extent locate(const std::string& name) const;
  std::string read(const std::string& name) const;

 private:
  SourcePtr source_;
  std::map<std::string, Member> members_;
};

}  // namespace twite
