// Softmax and ArgReduce on bytes. Both begin with a line's largest element.
#include <cmath>

#include "backends/cpu/int8_layers/layer.h"
#include "backends/cpu/int8_layers/lines.h"
#include "backends/cpu/int8_layers/plain.h"

namespace twite::cpu {
namespace {

// The lines of a tensor along one axis.
struct ByteLines {
  ByteLines(const BindContext& context, int axis, int64_t cost_each)
      : length(context.inputs[0][axis]),
        step(element_count(context.inputs[0], axis + 1, context.inputs[0].size())),
        split(split_work(element_count(context.inputs[0], 0, axis) * step, length * cost_each,
                         context.threads)) {}

  // Calls body(line, the offset of its first element).
  template <class Body>
  void run(Team& team, const Body& body) const {
    split.run(team, [&](int64_t begin, int64_t end, int /*worker*/) {
      int64_t outer = begin / step;
      for (int64_t line = begin, inner = begin % step; line < end; ++line) {
        body(line, outer * length * step + inner);
        if (++inner < step) continue;
        inner = 0;
        ++outer;
      }
    });
  }

  int64_t length;
  int64_t step;
  Split split;
};

struct ByteSoftmax {
  static constexpr double kOne = 0x1p30;

  op::Softmax op;
  ByteLayer layer;
  // By how many steps an element lies below the largest: its exponential, in units of 1 / kOne.
  std::array<uint32_t, 256> powers;
};

class ByteSoftmaxStep final : public Step {
 public:
  ByteSoftmaxStep(const ByteSoftmax& softmax, const BindContext& context)
      : softmax_(softmax),
        flip_(static_cast<uint8_t>(coding_of(softmax.layer.input).flip)),
        lines_(context, softmax.op.axis, 4) {}

  void run(const RunContext& context) const override {
    lines_.run(context.team, [&](int64_t /*line*/, int64_t first) {
      run_line(context.input<uint8_t>(0) + first, context.output<uint8_t>() + first);
    });
  }

 private:
  void run_line(const uint8_t* x, uint8_t* y) const {
    const ByteResult result = softmax_.layer.result;
    const uint32_t* powers = softmax_.powers.data();
    const int64_t step = lines_.step;
    const int64_t end = lines_.length * step;
    // Flipping the top bit of both leaves their difference as it is.
    const auto most = static_cast<uint8_t>(largest_in_line(x, lines_.length, step, flip_) ^ flip_);
    const auto below = [=](int64_t i) { return static_cast<uint8_t>(most - x[i]); };
    int64_t sum = 0;
    for (int64_t i = 0; i < end; i += step) sum += powers[below(i)];

    if (softmax_.op.log) {
      const double scale = softmax_.layer.input.scale;
      const double shift = std::log(static_cast<double>(sum) / ByteSoftmax::kOne) / scale;
      const double ratio = -scale / result.grid.scale;
      for (int64_t i = 0; i < end; i += step) y[i] = result.at((below(i) + shift) * ratio);
      return;
    }
    constexpr int kShift = 46;  // With kOne and kMostScaleRatio, the factor fits 32 bits.
    const auto factor =
        static_cast<uint32_t>(0x1p46 / (static_cast<double>(sum) * result.grid.scale));
    for (int64_t i = 0; i < end; i += step) {
      const uint64_t product = uint64_t{powers[below(i)]} * factor + (uint64_t{1} << (kShift - 1));
      const int32_t integer = static_cast<int32_t>(product >> kShift) + result.grid.zero_point;
      y[i] = static_cast<uint8_t>(std::clamp(integer, result.integers.low, result.integers.high));
    }
  }

  const ByteSoftmax& softmax_;
  uint8_t flip_;
  ByteLines lines_;
};

struct ByteSearch {
  op::ArgReduce op;
  uint8_t flip;  // After it, the wanted element is the largest.
};

class ByteSearchStep final : public Step {
 public:
  ByteSearchStep(const ByteSearch& search, const BindContext& context)
      : search_(search), lines_(context, search.op.axis, 1) {}

  void run(const RunContext& context) const override {
    lines_.run(context.team, [&](int64_t line, int64_t first) {
      context.output<int64_t>()[line] = find(context.input<uint8_t>(0) + first);
    });
  }

 private:
  int64_t find(const uint8_t* x) const {
    const int wanted = largest_in_line(x, lines_.length, lines_.step, search_.flip) ^ search_.flip;
    const bool last = search_.op.last;
    if (!last && lines_.step == 1) {
      return static_cast<const uint8_t*>(std::memchr(x, wanted, to_size(lines_.length))) - x;
    }
    int64_t index = last ? lines_.length - 1 : 0;
    while (x[index * lines_.step] != wanted) index += last ? -1 : 1;
    return index;
  }

  ByteSearch search_;
  ByteLines lines_;
};

}  // namespace

KernelPtr compile_layer(const op::Softmax& op, const ByteLayer& layer) {
  ByteSoftmax softmax{op, layer, {}};
  for (size_t steps = 0; steps < softmax.powers.size(); ++steps) {
    const double power = std::exp(-static_cast<double>(steps) * layer.input.scale);
    softmax.powers[steps] = static_cast<uint32_t>(std::rint(power * ByteSoftmax::kOne));
  }
  return make_int8_kernel<ByteSoftmaxStep>("int8 table of powers", layer.input.dtype, 1, softmax);
}

KernelPtr compile_on_bytes(const op::ArgReduce& op, const Request& request) {
  const DType dtype = request.operand(0).dtype;
  if (dtype != DType::kI8 && dtype != DType::kU8) return nullptr;
  const auto flip = static_cast<uint8_t>(coding_of({dtype}).flip ^ (op.largest ? 0 : 255));
  return make_int8_kernel<ByteSearchStep>("int8 search", dtype, 1, ByteSearch{op, flip});
}

}  // namespace twite::cpu
