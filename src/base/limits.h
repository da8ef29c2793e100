// The limits on what a file or a call may ask for, over the whole process. docs/limits.md says what
// each one counts.
#pragma once

#include <array>
#include <cstdint>
#include <string>

namespace twite {

// The values are those of twite_limit.
enum class LimitKind { kMemory, kFileSize, kStructureSize, kNodes, kRank, kNesting, kLoopTrips };

inline constexpr std::array<const char*, 7> kLimitNames = {
    "memory", "file_size", "structure_size", "nodes", "rank", "nesting", "loop_trips"};

// What a small file can make large in other ways counts against the limit on nodes, at these rates.
inline constexpr uint64_t kBytesLikeANode = 256;
inline constexpr uint64_t kOperandsLikeANode = 8;

uint64_t limit_on(LimitKind kind);

// 0 restores the default. Fails with kInvalidArgument above the most that the library can bear.
void set_limit(LimitKind kind, uint64_t value);

// The end of a refusal, from its semicolon on: which limit it was, and how to raise it.
std::string how_to_raise(LimitKind kind);

// Both fail with kLimitExceeded. Memory and rank word their own refusals.
[[noreturn]] void fail_limit(LimitKind kind);
void require_within(LimitKind kind, uint64_t amount);

// What one piece of work has used of a limit, as that stood when the work began.
class Tally {
 public:
  explicit Tally(LimitKind kind) : kind_(kind), left_(limit_on(kind)) {}

  void require_room(uint64_t amount) const {
    if (amount > left_) fail_limit(kind_);
  }
  void add(uint64_t amount) {
    require_room(amount);
    left_ -= amount;
  }

 private:
  LimitKind kind_;
  uint64_t left_;
};

}  // namespace twite
