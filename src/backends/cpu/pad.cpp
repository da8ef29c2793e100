// Pad, row by row. A row runs along the last axis that is padded.
#include <cstring>

#include "backends/cpu/operators.h"
#include "backends/cpu/short_copy.h"
#include "backends/cpu/work.h"

namespace twite::cpu {
namespace {

using Mode = op::Pad::Mode;

// The index that `i` reads on an axis of `size`, or -1 for the constant.
int64_t source_index(Mode mode, int64_t i, int64_t size) {
  if (i >= 0 && i < size) return i;
  if (mode == Mode::kConstant) return -1;
  if (mode == Mode::kEdge || size == 1) return std::clamp<int64_t>(i, 0, size - 1);
  if (mode == Mode::kWrap) return floor_mod(i, size);
  const int64_t place = floor_mod(i, 2 * (size - 1));
  return place < size ? place : 2 * (size - 1) - place;
}

// Repeats one element over `bytes`, by doubling what is there.
void fill(std::byte* target, size_t bytes, const std::byte* element, size_t element_bytes) {
  if (bytes == 0) return;
  if (std::all_of(element, element + element_bytes, [&](std::byte b) { return b == element[0]; })) {
    std::memset(target, static_cast<int>(element[0]), bytes);
    return;
  }
  std::memcpy(target, element, element_bytes);
  for (size_t done = element_bytes; done < bytes; done *= 2) {
    std::memcpy(target + done, target, std::min(done, bytes - done));
  }
}

struct Padding {
  op::Pad op;
  size_t element_bytes;
};

class PadStep final : public Step {
 public:
  PadStep(const Padding& padding, const BindContext& context)
      : mode_(padding.op.mode),
        element_bytes_(padding.element_bytes),
        input_(context.inputs[0]),
        output_(context.outputs[0]),
        begin_(context.evaluate(padding.op.begin)),
        axis_(input_.size() - 1) {
    while (axis_ > 0 && input_[axis_] == output_[axis_]) --axis_;
    const int64_t unit = element_count(output_, axis_ + 1, output_.size());
    unit_bytes_ = to_size(unit) * element_bytes_;
    split_ = split_work(element_count(output_, 0, axis_), output_[axis_] * unit, context.threads);
  }

  void run(const RunContext& context) const override {
    split_.run(context.team, [&](int64_t begin, int64_t end, int /*worker*/) {
      if (pads_only_pixels()) return write_pixels(context, begin, end);
      for (int64_t row = begin; row < end; ++row) write_row(context, row);
    });
  }

 private:
  size_t bytes(int64_t units) const { return to_size(units) * unit_bytes_; }

  // Whether the rows are short, and the only axis that is padded is theirs, with the constant.
  bool pads_only_pixels() const {
    constexpr size_t kLongestPixel = 256;
    return mode_ == Mode::kConstant && bytes(output_[axis_]) <= kLongestPixel &&
           std::equal(input_.begin(), input_.begin() + axis_, output_.begin());
  }

  // Fills many rows at once, and then copies the input into them.
  void write_pixels(const RunContext& context, int64_t begin, int64_t end) const {
    constexpr int64_t kRowsAtOnce = 64;
    const size_t in_row = bytes(input_[axis_]);
    const size_t out_row = bytes(output_[axis_]);
    for (; begin < end; begin += kRowsAtOnce) {
      const size_t rows = to_size(std::min(kRowsAtOnce, end - begin));
      const std::byte* from = context.input<std::byte>(0) + to_size(begin) * in_row;
      std::byte* to = context.output<std::byte>() + to_size(begin) * out_row;
      fill(to, rows * out_row, context.input<std::byte>(1), element_bytes_);
      to += bytes(begin_[axis_]);
      for (size_t i = 0; i < rows; ++i) copy_short(to + i * out_row, from + i * in_row, in_row);
    }
  }

  int64_t source_row(int64_t row) const {
    int64_t source = 0;
    int64_t stride = 1;
    for (int i = axis_ - 1; i >= 0; --i) {
      const int64_t index = source_index(mode_, row % output_[i] - begin_[i], input_[i]);
      if (index < 0) return -1;
      source += index * stride;
      stride *= input_[i];
      row /= output_[i];
    }
    return source;
  }

  void write_row(const RunContext& context, int64_t row) const {
    const int64_t size = input_[axis_];
    const int64_t before = begin_[axis_];
    std::byte* target = context.output<std::byte>() + bytes(row * output_[axis_]);
    const int64_t source = source_row(row);
    if (source < 0 || size == 0) {
      fill(target, bytes(output_[axis_]), context.input<std::byte>(1), element_bytes_);
      return;
    }
    const std::byte* from = context.input<std::byte>(0) + bytes(source * size);
    std::memcpy(target + bytes(before), from, bytes(size));
    for (const auto& [first, last] :
         {std::pair<int64_t, int64_t>{0, before}, {before + size, output_[axis_]}}) {
      if (mode_ == Mode::kConstant) {
        fill(target + bytes(first), bytes(last - first), context.input<std::byte>(1),
             element_bytes_);
        continue;
      }
      for (int64_t i = first; i < last; ++i) {
        std::memcpy(target + bytes(i), from + bytes(source_index(mode_, i - before, size)),
                    unit_bytes_);
      }
    }
  }

  Mode mode_;
  size_t element_bytes_;
  Dims input_;
  Dims output_;
  Dims begin_;
  int axis_;
  size_t unit_bytes_ = 0;  // All that lies inside one index of the row.
  Split split_;
};

}  // namespace

KernelPtr compile(const op::Pad& op, const Request& request) {
  const Type& x = request.operand(0);
  if (dtype_bits(x.dtype) < 8 || x.rank() == 0) return nullptr;
  return make_kernel<PadStep>("row copy", Padding{op, byte_size(x.dtype, 1)});
}

}  // namespace twite::cpu
