#include "base/limits.h"

#include <algorithm>
#include <atomic>

#include "base/dims.h"
#include "base/error.h"
#include "base/os.h"

namespace twite {
namespace {

struct LimitRow {
  uint64_t usual;
  uint64_t most;
  const char* before = "";  // The refusal, on either side of the limit's value.
  const char* after = "";
};

// So that a Java long holds any limit, and a sum of two does not overflow.
constexpr uint64_t kAnyAmount = INT64_MAX;

// The defaults are low enough that a file which passes one is refused in about a second, within a
// gigabyte. Regions are walked by recursion, and 32 levels fit a stack of 512 KB.
constexpr LimitRow kLimitRows[] = {
    {0, kAnyAmount},
    {uint64_t{64} << 30, kAnyAmount, "the file has more than ", " bytes"},
    {uint64_t{256} << 20, kAnyAmount, "without its weights, the file takes more than ",
     " bytes once it is read"},
    {250'000, uint64_t{1} << 28, "the model expands to more than ", " nodes"},  // Ids have 32 bits.
    {kMaxRank, kMaxRank},
    {32, 32, "subgraphs and functions are nested more than ", " deep"},
    {4'000'000, kAnyAmount, "the loops of this call take more than ", " trips"},
};
static_assert(std::size(kLimitRows) == kLimitNames.size());

std::array<std::atomic<uint64_t>, kLimitNames.size()> chosen_limits{};

size_t row_of(LimitKind kind) { return static_cast<size_t>(kind); }

}  // namespace

uint64_t limit_on(LimitKind kind) {
  const uint64_t chosen = chosen_limits[row_of(kind)].load(std::memory_order_relaxed);
  if (chosen != 0) return chosen;
  if (kind != LimitKind::kMemory) return kLimitRows[row_of(kind)].usual;
  static const uint64_t physical = std::min(os::physical_memory(), kAnyAmount);
  return physical;
}

void set_limit(LimitKind kind, uint64_t value) {
  const uint64_t most = kLimitRows[row_of(kind)].most;
  if (value > most) {
    fail(Code::kInvalidArgument, "the limit ", quote(kLimitNames[row_of(kind)]), " can be at most ",
         most, ", not ", value);
  }
  chosen_limits[row_of(kind)].store(value, std::memory_order_relaxed);
}

std::string how_to_raise(LimitKind kind) {
  const char* name = kLimitNames[row_of(kind)];
  if (limit_on(kind) == kLimitRows[row_of(kind)].most) {
    return str("; the limit ", quote(name), " cannot be raised further");
  }
  return str("; raise the limit ", quote(name), " with set_limit, or in the shell with --limit ",
             name, "=N");
}

void fail_limit(LimitKind kind) {
  const LimitRow& row = kLimitRows[row_of(kind)];
  fail(Code::kLimitExceeded, row.before, limit_on(kind), row.after, how_to_raise(kind));
}

void require_within(LimitKind kind, uint64_t amount) {
  if (amount > limit_on(kind)) fail_limit(kind);
}

}  // namespace twite
