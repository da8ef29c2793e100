// Cast, shared between threads.
#include "backends/cpu/operators.h"
#include "backends/cpu/work.h"
#include "base/tensor.h"

namespace twite::cpu {
namespace {

template <class From, class To>
void cast_run(const void* __restrict source, void* __restrict target, int64_t count) {
  const auto cast = [&](int64_t i) {
    if constexpr (std::is_same_v<From, bool>) {
      static_cast<To*>(target)[i] = static_cast<const uint8_t*>(source)[i] != 0 ? 1 : 0;
    } else {
      // NOLINTNEXTLINE(bugprone-signed-char-misuse): an int8 is a number.
      static_cast<To*>(target)[i] = static_cast<To>(static_cast<const From*>(source)[i]);
    }
  };
  constexpr int64_t kRun = 16;  // Of a fixed length, which compilers vectorize even at -O2.
  int64_t i = 0;
  for (; i + kRun <= count; i += kRun) {
    for (int64_t j = 0; j < kRun; ++j) cast(i + j);
  }
  for (; i < count; ++i) cast(i);
}

// Those of photos and masks, for which C++ has the same rules as convert().
struct QuickCast {
  DType from;
  DType to;
  void (*run)(const void* source, void* target, int64_t count);
};
constexpr QuickCast kQuickCasts[] = {
    {DType::kU8, DType::kF32, cast_run<uint8_t, float>},
    {DType::kI8, DType::kF32, cast_run<int8_t, float>},
    {DType::kU8, DType::kI32, cast_run<uint8_t, int32_t>},
    {DType::kI8, DType::kI32, cast_run<int8_t, int32_t>},
    {DType::kI16, DType::kF32, cast_run<int16_t, float>},
    {DType::kI32, DType::kF32, cast_run<int32_t, float>},
    {DType::kBool, DType::kF32, cast_run<bool, float>},
    {DType::kBool, DType::kI64, cast_run<bool, int64_t>},
    {DType::kI64, DType::kBool, cast_run<int64_t, bool>},
};

struct Casting {
  DType from;
  DType to;
};

class CastStep final : public Step {
 public:
  CastStep(const Casting& casting, const BindContext& context)
      : casting_(casting),
        split_(split_work(element_count(context.outputs[0]), 2, context.threads)) {}

  void run(const RunContext& context) const override {
    split_.run(context.team, [&](int64_t begin, int64_t end, int /*worker*/) {
      const auto [from, to] = casting_;
      const std::byte* source = context.input<std::byte>(0) + byte_size(from, begin);
      std::byte* target = context.output<std::byte>() + byte_size(to, begin);
      for (const QuickCast& quick : kQuickCasts) {
        if (quick.from == from && quick.to == to) return quick.run(source, target, end - begin);
      }
      convert(from, source, to, target, end - begin);
    });
  }

 private:
  Casting casting_;
  Split split_;
};

}  // namespace

KernelPtr compile(const op::Cast& op, const Request& request) {
  const DType from = request.operand(0).dtype;
  if (dtype_bits(from) < 8 || dtype_bits(op.dtype) < 8) return nullptr;
  return make_kernel<CastStep>("convert", Casting{from, op.dtype});
}

}  // namespace twite::cpu
