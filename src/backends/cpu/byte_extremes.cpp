#include "backends/cpu/byte_extremes.h"

#include <cstring>

#include "backends/cpu/work.h"

namespace twite::cpu {
namespace {

struct ByteSearch {
  uint8_t flip;  // An exclusive or with it makes the byte that is sought the largest unsigned one.
  bool gives_index;
};

// Every tier has vectors of 16 bytes, and rows are seldom long enough for wider ones to pay.
uint8_t largest_flipped(const uint8_t* row, size_t length, uint8_t flip) {
  using Bytes = uint8_t __attribute__((vector_size(16)));
  using Halves = uint64_t __attribute__((vector_size(16)));
  if (length < sizeof(Bytes)) {
    int best = 0;
    for (size_t i = 0; i < length; ++i) best = std::max(best, row[i] ^ flip);
    return static_cast<uint8_t>(best);
  }
  Bytes best{};
  const auto take = [&](Bytes bytes) { best = bytes > best ? bytes : best; };
  const auto take_at = [&](size_t place) {
    Bytes bytes;
    std::memcpy(&bytes, row + place, sizeof(bytes));
    take(bytes ^ flip);
  };
  const size_t last = length - sizeof(Bytes);
  for (size_t place = 0; place < last; place += sizeof(Bytes)) take_at(place);
  take_at(last);
  const auto halves = [&] { return __builtin_bit_cast(Halves, best); };
  take(__builtin_bit_cast(Bytes, __builtin_shufflevector(halves(), halves(), 1, 0)));
  for (unsigned bits = 32; bits >= 8; bits /= 2) take(__builtin_bit_cast(Bytes, halves() >> bits));
  return best[0];
}

class ByteExtremesStep final : public Step {
 public:
  ByteExtremesStep(const ByteSearch& search, const BindContext& context)
      : search_(search),
        length_(to_size(context.inputs[0].back())),
        split_(split_work(element_count(context.outputs[0]), 4 + context.inputs[0].back() / 8,
                          context.threads)) {}

  void run(const RunContext& context) const override {
    split_.run(context.team, [&](int64_t begin, int64_t end, int /*worker*/) {
      const auto [flip, gives_index] = search_;
      const size_t length = length_;
      const uint8_t* row = context.input<uint8_t>(0) + to_size(begin) * length;
      for (int64_t i = begin; i < end; ++i, row += length) {
        const auto best = static_cast<uint8_t>(largest_flipped(row, length, flip) ^ flip);
        if (gives_index) {
          context.output<int64_t>()[i] =
              static_cast<const uint8_t*>(std::memchr(row, best, length)) - row;
        } else {
          context.output<uint8_t>()[i] = best;
        }
      }
    });
  }

 private:
  ByteSearch search_;
  size_t length_;
  Split split_;
};

KernelPtr search_bytes(const Request& request, int64_t axis, bool largest, bool gives_index) {
  const Type& x = request.operand(0);
  if ((x.dtype != DType::kU8 && x.dtype != DType::kI8) || axis != x.rank() - 1) return nullptr;
  const auto flip = static_cast<uint8_t>((x.dtype == DType::kI8 ? 0x80 : 0) ^ (largest ? 0 : 0xFF));
  return make_kernel<ByteExtremesStep>("byte rows", ByteSearch{flip, gives_index});
}

}  // namespace

KernelPtr compile_byte_extremes(const op::Reduce& op, const Request& request) {
  const bool largest = op.reduction == Reduction::kMax;
  if (op.axes.size() != 1 || (!largest && op.reduction != Reduction::kMin)) return nullptr;
  return search_bytes(request, op.axes[0], largest, false);
}

KernelPtr compile_byte_extremes(const op::ArgReduce& op, const Request& request) {
  return op.last ? nullptr : search_bytes(request, op.axis, op.largest, true);
}

}  // namespace twite::cpu
