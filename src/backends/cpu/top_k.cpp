// The best few float32 of each row, as a recommender's or a sampler's last step.
#include "backends/cpu/operators.h"

#include <bit>

#include "backends/cpu/scalar_fallback.h"
#include "backends/cpu/work.h"

namespace twite::cpu {
namespace {

// Ascends with x. The two zeros are equal, and a NaN is above all.
uint32_t ascending_bits(float x) {
  constexpr uint32_t kSign = 0x80000000;
  constexpr uint32_t kInfinite = 0x7F800000;
  const auto bits = std::bit_cast<uint32_t>(x);
  const uint32_t size = bits & ~kSign;
  const uint32_t negative = 0U - (bits >> 31);
  return size > kInfinite ? UINT32_MAX : kSign + ((size ^ negative) - negative);
}

class TopKStep final : public Step {
 public:
  TopKStep(const op::TopK& op, const BindContext& context)
      : flip_(op.largest ? UINT32_MAX : 0),
        length_(context.inputs[0].back()),
        k_(context.outputs[0].back()),
        room_(std::min(length_ + 1, k_ * 2 + kLeastSpare)),
        split_(split_work(element_count(context.outputs[0]) / k_, length_ * 2, context.threads)),
        candidates_(scratch_.add<uint64_t>(room_, context.threads)) {}

  ScratchSize scratch_size() const override { return scratch_.size(); }

  void run(const RunContext& context) const override {
    split_.run(context.team, [&](int64_t begin, int64_t end, int worker) {
      uint64_t* best = candidates_.in(context.scratch, worker);
      for (int64_t row = begin; row < end; ++row) {
        const float* x = context.input<float>(0) + row * length_;
        choose(x, best);
        for (int64_t i = 0; i < k_; ++i) {
          const auto index = static_cast<uint32_t>(best[i]);
          context.output<float>(0)[row * k_ + i] = x[index];
          context.output<int64_t>(1)[row * k_ + i] = index;
        }
      }
    });
  }

 private:
  static constexpr int64_t kLeastSpare = 16;

  // A candidate is its rank above its index, so the least is the best. Whenever the room is full,
  // the best k stay, and from then on only what beats the last of them comes in.
  void choose(const float* x, uint64_t* best) const {
    const uint32_t flip = flip_;
    const uint64_t* const full = best + room_;
    uint64_t* next = best;
    uint64_t bar = UINT64_MAX;
    for (int64_t i = 0, length = length_; i < length; ++i) {
      *next = uint64_t{ascending_bits(x[i]) ^ flip} << 32 | static_cast<uint64_t>(i);
      next += *next < bar ? 1 : 0;
      if (next != full) continue;
      std::nth_element(best, best + k_ - 1, next);
      bar = best[k_ - 1];
      next = best + k_;
    }
    std::nth_element(best, best + k_ - 1, next);
    std::sort(best, best + k_);
  }

  uint32_t flip_;
  int64_t length_;
  int64_t k_;
  int64_t room_;
  Split split_;
  ScratchLayout scratch_;
  ScratchSlot<uint64_t> candidates_;
};

}  // namespace

KernelPtr compile(const op::TopK& op, const Request& request) {
  const Type& x = request.operand(0);
  const bool fits = op.axis == x.rank() - 1 && x.shape.back().bounds().high <= INT32_MAX;
  if (!request.on_float32() || !fits) return nullptr;
  // Sorting more takes seconds, and cannot be cancelled.
  constexpr int64_t kMostSorted = int64_t{1} << 24;
  return or_scalar(
      make_kernel<TopKStep>("typed loop", op), request,
      [](const BindContext& context) { return context.outputs[0].back() > kMostSorted; });
}

}  // namespace twite::cpu
