// Functions of elements, and those along axes.
#include <algorithm>
#include <cmath>
#include <limits>

#include "backends/nnapi/lowering.h"

namespace twite::nnapi {
namespace {

constexpr float kEndless = std::numeric_limits<float>::infinity();

// By FuseCode.
constexpr std::array<Unary, 4> kFusedClamps = {{{UnaryFn::kClamp, -kEndless, kEndless},
                                                {UnaryFn::kClamp, 0, kEndless},
                                                {UnaryFn::kClamp, -1, 1},
                                                {UnaryFn::kClamp, 0, 6}}};
constexpr int32_t kFusedRelu1 = 2;

constexpr std::pair<UnaryFn, OpCode> kUnaryCodes[] = {
    {UnaryFn::kAbs, OpCode::kAbs},          {UnaryFn::kNeg, OpCode::kNeg},
    {UnaryFn::kFloor, OpCode::kFloor},      {UnaryFn::kSqrt, OpCode::kSqrt},
    {UnaryFn::kExp, OpCode::kExp},          {UnaryFn::kLog, OpCode::kLog},
    {UnaryFn::kSin, OpCode::kSin},          {UnaryFn::kTanh, OpCode::kTanh},
    {UnaryFn::kSigmoid, OpCode::kLogistic},
};

// The first four take an activation.
constexpr std::pair<BinaryFn, OpCode> kBinaryCodes[] = {
    {BinaryFn::kAdd, OpCode::kAdd},     {BinaryFn::kSub, OpCode::kSub},
    {BinaryFn::kMul, OpCode::kMul},     {BinaryFn::kDiv, OpCode::kDiv},
    {BinaryFn::kPow, OpCode::kPow},     {BinaryFn::kMin, OpCode::kMinimum},
    {BinaryFn::kMax, OpCode::kMaximum}, {BinaryFn::kPrelu, OpCode::kPrelu},
};

// By Reduction.
constexpr std::array kReductionCodes = {OpCode::kReduceSum, OpCode::kMean, OpCode::kReduceProduct,
                                        OpCode::kReduceMin, OpCode::kReduceMax};

// -1 if there is none. On a grid, any code serves that leaves the same integers.
int32_t fuse_code(const Unary& activation, const Grid& grid, bool on_grid) {
  if (activation.is_identity()) return 0;
  for (int32_t code = 0; activation.fn == UnaryFn::kClamp && code < 4; ++code) {
    if (activation == kFusedClamps[code]) return code;
    if (!on_grid) continue;
    const IntegerRange wanted = range_of(grid, activation);
    const IntegerRange offered = range_of(grid, kFusedClamps[code]);
    if (wanted.low == offered.low && wanted.high == offered.high) return code;
  }
  return -1;
}

OpCode clamp_operation(int32_t fuse_code) {
  return static_cast<OpCode>(static_cast<int>(OpCode::kRelu) + fuse_code - 1);
}

}  // namespace

// `y` is the latest operation's result, and nothing else reads it.
Id Lowering::activate(Id y, const Unary& activation) {
  const Grid grid{sketch.signed_bytes ? DType::kI8 : DType::kU8, result_.scale, result_.zero_point};
  const int32_t code = fuse_code(activation, grid, result_.is_bytes());
  if (code == 0 || (code > 0 && sketch.fuse(code))) return y;
  if (code > 0) return sketch.emit_like(clamp_operation(code), y);
  demand(!result_.is_bytes(), "such activation on bytes");
  return unary(activation, y);
}

Id Lowering::unary(const Unary& function, Id x) {
  const auto [fn, alpha, beta] = function;
  for (const auto& [known, code] : kUnaryCodes) {
    if (known == fn) return sketch.emit(code, {x}, shape(x), result_);
  }
  if (fn == UnaryFn::kHardSwish && alpha == 1.0F / 6 && beta == 0.5F && sketch.level >= 4) {
    return sketch.emit(OpCode::kHardSwish, {x}, shape(x), result_);
  }
  if (result_.is_bytes()) {
    // Adding a zero is the one way to another grid that needs no floats.
    demand(fn == UnaryFn::kIdentity || fn == UnaryFn::kClamp, "such function of bytes");
    const auto byte = static_cast<uint8_t>(coding(x).zero_point);
    const Id zero = sketch.constant(sketch.operands[x].code, {1}, &byte, 1);
    sketch.operands[zero].coding = coding(x);
    return activate(binary(BinaryFn::kAdd, x, zero), function);
  }
  const auto with = [&](BinaryFn other, Id a, float b) {
    return binary(other, a, sketch.number(b));
  };
  switch (fn) {
    case UnaryFn::kIdentity:
      return with(BinaryFn::kMul, x, 1);
    case UnaryFn::kClamp: {
      const int32_t code = fuse_code(function, {}, false);
      if (code > 0) return sketch.emit_like(clamp_operation(code), x);
      if (alpha != -kEndless) x = with(BinaryFn::kMax, x, alpha);
      return beta == kEndless && code != 0 ? x : with(BinaryFn::kMin, x, beta);
    }
    case UnaryFn::kReciprocal:
      return binary(BinaryFn::kDiv, sketch.number(1), x);
    case UnaryFn::kLeakyRelu:
      return with(BinaryFn::kPrelu, x, alpha);
    case UnaryFn::kSilu:
      return binary(BinaryFn::kMul, x, sketch.emit_like(OpCode::kLogistic, x));
    case UnaryFn::kElu: {
      demand(alpha >= 0, "elu with a negative alpha");
      const Id y = sketch.emit_like(OpCode::kElu, x);
      sketch.put_float(alpha);
      return y;
    }
    default: {
      demand(fn == UnaryFn::kHardSigmoid || fn == UnaryFn::kHardSwish, row_of(fn).name);
      const Id line = with(BinaryFn::kAdd, with(BinaryFn::kMul, x, alpha), beta);
      sketch.fuse(kFusedRelu1);
      const Id gate = sketch.emit_like(OpCode::kRelu, line);
      return fn == UnaryFn::kHardSwish ? binary(BinaryFn::kMul, x, gate) : gate;
    }
  }
}

Id Lowering::binary(BinaryFn fn, Id a, Id b) {
  const auto* row = std::ranges::find(kBinaryCodes, fn, &std::pair<BinaryFn, OpCode>::first);
  demand(row != std::end(kBinaryCodes), row_of(fn).name);
  if (fn == BinaryFn::kMul && result_.is_bytes()) {
    demand(result_.scale > coding(a).scale * coding(b).scale, "product onto so fine a grid");
  }
  // The ranks are equal, or one operand is a lone number.
  Dims sizes = shape(a);
  Dims other = shape(b);
  if (sizes.size() < other.size()) std::swap(sizes, other);
  for (int i = 0; i < other.size(); ++i) sizes[i] = std::max(sizes[i], other[i]);
  const Id y = sketch.emit(row->second, {a, b}, sizes, result_);
  if (row - std::begin(kBinaryCodes) < 4) sketch.put_activation();
  return y;
}

Id Lowering::chain(const op::Chain& op) {
  demand(!result_.is_bytes(), "chain on bytes");
  std::vector<Id> registers;
  for (size_t i = 0; i < operands_.size(); ++i) registers.push_back(operand(i));
  for (const op::Chain::Link& link : op.links) {
    const Id a = registers[link.a];
    const auto* fn = std::get_if<BinaryFn>(&link.fn);
    registers.push_back(fn != nullptr ? binary(*fn, a, registers[link.b])
                                      : unary(*std::get_if<Unary>(&link.fn), a));
  }
  return registers.back();
}

Id Lowering::softmax(const op::Softmax& op) {
  Id x = operand(0);
  const Dims sizes = shape(x);
  // The first levels know only the last axis of 2 or 4.
  const bool plain = !op.log && op.axis == sizes.size() - 1;
  if (!plain) sketch.need_level(3, "this softmax");
  if (plain && sizes.size() % 2 == 1) {
    x = sketch.view(x, {element_count(sizes) / sizes.back(), sizes.back()});
  }
  const Id y = sketch.emit(op.log ? OpCode::kLogSoftmax : OpCode::kSoftmax, {x}, shape(x), result_);
  sketch.put_float(1);
  if (!plain) sketch.put_ints({op.axis});
  return y;
}

Id Lowering::reduce(const op::Reduce& op) {
  demand(!op.axes.empty(), "reduction over no axes");
  const Id x = operand(0);
  const bool mean = op.reduction == Reduction::kMean;
  if (mean && result_shape_.size() == 4 && op.axes == Dims{1, 2}) return mean_of_image(x);
  const OpCode code = kReductionCodes[static_cast<size_t>(op.reduction)];
  const Id y = sketch.emit(code, {x}, result_shape_, result_);
  sketch.put_list(op.axes);
  if (mean) {  // The axes are kept.
    sketch.put_ints({1});
  } else {
    sketch.put_flag(true);
  }
  return y;
}

}  // namespace twite::nnapi
