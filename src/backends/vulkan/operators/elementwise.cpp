#include "backends/vulkan/operators/activation.h"
#include "backends/vulkan/operators/launch.h"
#include "backends/vulkan/operators/records.h"
#include "base/checked.h"

namespace twite::vulkan {

extern const Shader kCastShader, kChainShader, kIntegersShader, kQuantizeShader, kSelectShader;

static_assert(static_cast<int>(BinaryFn::kEqual) == 12 && static_cast<int>(BinaryFn::kCount) == 20,
              "functions.glsl and integers.comp repeat the values of BinaryFn");

namespace {

using Link = op::Chain::Link;

struct Inputs {
  explicit Inputs(const Recorder& recorder) : count(recorder.node().inputs.size()) {
    for (size_t k = 0; k < count; ++k) items[k] = recorder.input(k);
  }
  std::span<const Operand> all() const { return {items.data(), count}; }

  std::array<Operand, op::Chain::kMaxOperands> items;
  size_t count;
};

// The bit of functions.glsl's `families` that a link needs, or none.
uint32_t family_of(const Link& link) {
  using enum UnaryFn;
  if (const Unary* unary = std::get_if<Unary>(&link.fn)) {
    const UnaryFn fn = unary->fn;
    if (fn < kExp || fn > kSoftplus || is_activation(fn)) return 0;
    if (fn <= kExpm1 || fn == kSinh || fn == kCosh) return 1;
    if (fn < kSin || fn > kAtan) return 2;
    return fn <= kTan ? 4 : 8;
  }
  const BinaryFn fn = *std::get_if<BinaryFn>(&link.fn);
  if (fn == BinaryFn::kMod || fn == BinaryFn::kRem) return 16;
  return fn == BinaryFn::kAtan2 ? 8 : fn == BinaryFn::kPow ? 32 : 0;
}

void evaluate_integers(Recorder& recorder, const Link& link, std::span<const Operand> operands) {
  constexpr uint32_t kUnary = 32;
  const Operand& y = recorder.output();
  const Broadcasting shapes(operands, y.shape, false);
  const Unary* unary = std::get_if<Unary>(&link.fn);
  Dispatch dispatch = launch(kIntegersShader, {y.slot, operands[0].slot, operands.back().slot});
  shapes.describe(dispatch.report("integer division by zero"));
  dispatch.constants({shapes.masks[0], shapes.masks[operands.size() - 1], number(operands[0].dtype),
                      unary != nullptr ? kUnary + static_cast<uint32_t>(unary->fn)
                                       : static_cast<uint32_t>(*std::get_if<BinaryFn>(&link.fn))});
  emit(recorder, dispatch, y.slot.count);
}

void cast(Recorder& recorder, const Operand& y, const Slot& x, DType from) {
  Dispatch dispatch = launch(kCastShader, {y.slot, x}, true);
  dispatch.report().constants({number(from), number(y.dtype)}).push({x.count});
  emit(recorder, dispatch, ceil_div(x.count, 4));
}

// A scale keeps its 32 bits where reals have 16, in which a small one would vanish.
struct ExactScales final : Packed {
  std::optional<Slot> slot;
};

}  // namespace

void evaluate(Recorder& recorder, std::span<const Link> links, std::span<const Operand> operands,
              const Operand& y) {
  const Broadcasting shapes(operands, y.shape, true);
  // Eight operands take two bindings: one for the arena, and one for the weights.
  std::vector<Slot> homes[2];
  std::array<uint32_t, op::Chain::kMaxOperands> codes = shapes.masks;
  uint32_t pushed = 0;
  for (const uint32_t home : {0, 1}) {
    for (size_t k = 0; k < operands.size(); ++k) {
      if (static_cast<uint32_t>(operands[k].slot.home) != home) continue;
      homes[home].push_back(operands[k].slot);
      codes[k] |= pushed++ << 12 | home << 16;
    }
  }
  Dispatch dispatch(kChainShader);
  const uint32_t halves = (y.slot.element_bytes == 2 ? 1 : 0) | (recorder.traits().half ? 6 : 0);
  shapes.describe(dispatch.write(y.slot).constants({halves, shapes.wide}));
  for (const std::vector<Slot>& slots : homes) {
    if (slots.empty()) {
      dispatch.read({});
    } else {
      dispatch.read_all(slots);
    }
  }
  uint32_t families = 0;
  for (const Link& link : links) families |= family_of(link);
  dispatch.constants({y.dtype == DType::kBool, operands.size(), links.size(), families});
  for (const uint32_t code : codes) dispatch.constants({code});
  for (const Link& link : links) {
    const int registers = link.a << 8 | link.b << 16;
    if (const Unary* unary = std::get_if<Unary>(&link.fn)) {
      dispatch.constants({registers | static_cast<int>(unary->fn), unary->alpha, unary->beta});
    } else {
      const auto fn = static_cast<int>(*std::get_if<BinaryFn>(&link.fn));
      dispatch.constants({registers | fn | 1 << 24, 0, 0});
    }
  }
  emit(recorder, dispatch, element_count(shapes.sizes), 16 * std::ssize(links));
}

void round_result(Recorder& recorder) {
  const Operand& y = recorder.output();
  if (is_float(y.dtype) && y.dtype != DType::kF32) cast(recorder, y, y.slot, DType::kF32);
}

void record_function(Recorder& recorder) {
  const Node& node = recorder.node();
  const Inputs inputs(recorder);
  Link only;
  std::span<const Link> links(&only, 1);
  if (const auto* map = node.as<op::Map>()) {
    only.fn = map->unary;
  } else if (const auto* binary = node.as<op::Binary>()) {
    only = {binary->fn, 0, 1};
  } else {
    links = recorder.op<op::Chain>().links;
  }
  if (!is_float(inputs.items[0].dtype)) {
    evaluate_integers(recorder, only, inputs.all());
    return;
  }
  evaluate(recorder, links, inputs.all(), recorder.output());
  round_result(recorder);
}

void record_select(Recorder& recorder) {
  const Inputs inputs(recorder);
  const Operand& y = recorder.output();
  const Broadcasting shapes(inputs.all(), y.shape, true);
  Dispatch dispatch = launch(
      kSelectShader, {y.slot, inputs.items[0].slot, inputs.items[1].slot, inputs.items[2].slot},
      shapes.wide);
  shapes.describe(dispatch);
  dispatch.constants({shapes.masks[0], shapes.masks[1], shapes.masks[2]});
  emit(recorder, dispatch, element_count(shapes.sizes));
}

void record_cast(Recorder& recorder) {
  const Operand& x = recorder.input(0);
  const Operand& y = recorder.output();
  const bool keeps_bits =
      is_float(x.dtype) ? y.dtype == DType::kF32 : y.dtype == DType::kI64 && is_signed(x.dtype);
  if (keeps_bits) {
    recorder.alias(x.slot);
  } else {
    cast(recorder, y, x.slot, x.dtype);
  }
}

std::unique_ptr<Packed> pack_scales(Packer& packer) {
  auto scales = std::make_unique<ExactScales>();
  const ValueInfo& value = packer.graph[packer.node.inputs[1]];
  if (value.constant && value.type.dtype == DType::kF32) {
    scales->slot = packer.raw(1);
    packer.take(1);
  }
  return scales;
}

void record_quantization(Recorder& recorder) {
  const auto* quantize = recorder.node().as<op::Quantize>();
  const op::Dequantize blocks = quantize != nullptr
                                    ? op::Dequantize{quantize->axis, quantize->block}
                                    : recorder.op<op::Dequantize>();
  const Operand& x = recorder.input(0);
  const Operand& zero_points = recorder.input(2);
  const std::optional<Slot>& exact = recorder.packed<ExactScales>().slot;

  Walk walk;
  int block_axis = -1;
  int64_t stride = 1;
  for (int axis = x.shape.size(); axis-- > 0;) {
    const int64_t entries = zero_points.shape[axis];
    const bool in_blocks = entries > 1 && axis == blocks.axis && blocks.block > 1;
    if (in_blocks) block_axis = walk.rank();
    walk.add(x.shape[axis], entries == 1 ? 0 : stride, in_blocks);
    stride *= entries;
  }
  const bool wide = walk.step() == 0 && walk.widen(true);
  Dispatch dispatch = launch(
      kQuantizeShader,
      {recorder.output().slot, x.slot, exact ? *exact : recorder.input(1).slot, zero_points.slot},
      wide);
  walk.describe(dispatch);
  const auto limit = [&](bool most) {
    return static_cast<float>(static_cast<int32_t>(limit_bits(zero_points.dtype, most)));
  };
  dispatch.constants({block_axis, quantize != nullptr})
      .push({blocks.block, limit(false), limit(true)});
  emit(recorder, dispatch, walk.count());
  round_result(recorder);
}

// x * cos + swapped(x) * signs * sin
void record_rotary(Recorder& recorder) {
  const Operand& x = recorder.input(0);
  const bool interleaved = recorder.op<op::Rotary>().interleaved;
  const int64_t depth = x.shape.back();
  const int64_t distance = interleaved ? 1 : depth / 2;

  const Operand swapped{x.dtype, x.shape, recorder.scratch(x.dtype, x.slot.count)};
  Walk walk;
  walk.add({x.slot.count / (2 * distance), 2, distance}, {2 * distance, -distance, 1});
  copy(recorder, swapped.slot, x.slot, walk, distance);

  const Tensor values(DType::kF32, {depth});
  for (int64_t i = 0; i < depth; ++i) values.as<float>()[i] = i / distance % 2 == 0 ? -1 : 1;
  Operand signs{x.dtype, Dims::filled(x.shape.size(), 1),
                recorder.table(DType::kF32, depth, values.data())};
  signs.shape.back() = depth;

  const Operand operands[] = {x, recorder.input(1), recorder.input(2), swapped, signs};
  const Link links[] = {{BinaryFn::kMul, 0, 1},
                        {BinaryFn::kMul, 3, 4},
                        {BinaryFn::kMul, 6, 2},
                        {BinaryFn::kAdd, 5, 7}};
  evaluate(recorder, links, operands, recorder.output());
  round_result(recorder);
}

}  // namespace twite::vulkan
