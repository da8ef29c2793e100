// What masks and indices are made with: comparisons, logic, integer sums and selection. They are
// plain typed loops, since a model spends little on them.
#include <cstring>
#include <functional>

#include "backends/cpu/broadcast_rows.h"
#include "backends/cpu/operators.h"

namespace twite::cpu {
namespace {

using Loop = void (*)(const RunContext& context, const BroadcastRows& rows,
                      const BroadcastRows::Offsets& from, int64_t to);

template <class In, class Out, class Function>
void binary_loop(const RunContext& context, const BroadcastRows& rows,
                 const BroadcastRows::Offsets& from, int64_t to) {
  const In* a = context.input<In>(0) + from[0];
  const In* b = context.input<In>(1) + from[1];
  Out* y = context.output<Out>() + to;
  const auto [step_a, step_b, unused] = rows.steps();
  for (int64_t i = 0, count = rows.columns(); i < count; ++i) {
    y[i] = static_cast<Out>(Function{}(a[i * step_a], b[i * step_b]));
  }
}

template <size_t Bytes>
void select_loop(const RunContext& context, const BroadcastRows& rows,
                 const BroadcastRows::Offsets& from, int64_t to) {
  using Element = std::array<std::byte, Bytes>;
  const uint8_t* condition = context.input<uint8_t>(0) + from[0];
  const Element* a = context.input<Element>(1) + from[1];
  const Element* b = context.input<Element>(2) + from[2];
  Element* y = context.output<Element>() + to;
  const auto [step, step_a, step_b] = rows.steps();
  for (int64_t i = 0, count = rows.columns(); i < count; ++i) {
    std::memcpy(y + i, condition[i * step] != 0 ? a + i * step_a : b + i * step_b, Bytes);
  }
}

template <class T>
Loop comparison(BinaryFn fn) {
  if (fn == BinaryFn::kEqual) return binary_loop<T, uint8_t, std::equal_to<>>;
  if (fn == BinaryFn::kLess) return binary_loop<T, uint8_t, std::less<>>;
  return fn == BinaryFn::kLessEqual ? binary_loop<T, uint8_t, std::less_equal<>> : nullptr;
}

// Unsigned, which wraps where signed would be undefined.
template <class T>
Loop on_integers(BinaryFn fn) {
  using Bits = std::make_unsigned_t<T>;
  if (fn == BinaryFn::kAdd) return binary_loop<Bits, Bits, std::plus<>>;
  if (fn == BinaryFn::kSub) return binary_loop<Bits, Bits, std::minus<>>;
  return fn == BinaryFn::kMul ? binary_loop<Bits, Bits, std::multiplies<>> : comparison<T>(fn);
}

Loop loop_for(BinaryFn fn, DType dtype) {
  if (dtype == DType::kF32) return comparison<float>(fn);
  if (dtype == DType::kI32) return on_integers<int32_t>(fn);
  if (dtype == DType::kI64) return on_integers<int64_t>(fn);
  if (dtype != DType::kBool) return nullptr;
  if (fn == BinaryFn::kAnd) return binary_loop<uint8_t, uint8_t, std::logical_and<>>;
  return fn == BinaryFn::kOr ? binary_loop<uint8_t, uint8_t, std::logical_or<>> : nullptr;
}

class LoopStep final : public Step {
 public:
  LoopStep(Loop loop, const BindContext& context) : loop_(loop), rows_(context, true) {}

  void run(const RunContext& context) const override {
    rows_.run(context.team, [&](const BroadcastRows::Offsets& from, int64_t to) {
      loop_(context, rows_, from, to);
    });
  }

 private:
  Loop loop_;
  BroadcastRows rows_;
};

KernelPtr kernel_of(Loop loop) {
  return loop ? make_kernel<LoopStep>("typed loop", loop) : nullptr;
}

}  // namespace

KernelPtr compile_typed_loop(const op::Binary& op, const Request& request) {
  return kernel_of(loop_for(op.fn, request.operand(0).dtype));
}

KernelPtr compile(const op::Select& /*op*/, const Request& request) {
  switch (dtype_bits(request.operand(1).dtype)) {
    case 16:
      return kernel_of(select_loop<2>);
    case 32:
      return kernel_of(select_loop<4>);
    case 64:
      return kernel_of(select_loop<8>);
    default:
      return nullptr;
  }
}

}  // namespace twite::cpu
