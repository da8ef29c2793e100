// Gather of whole slices.
#include <cstring>

#include "backends/cpu/operators.h"
#include "backends/cpu/work.h"
#include "base/error.h"

namespace twite::cpu {
namespace {

struct Gathering {
  int axis;
  size_t element_bytes;
  bool wide_indices;
  bool from_end;
};

class GatherStep final : public Step {
 public:
  GatherStep(const Gathering& gathering, const BindContext& context)
      : wide_indices_(gathering.wide_indices),
        from_end_(gathering.from_end),
        size_(context.inputs[0][gathering.axis]),
        indices_(element_count(context.inputs[1])) {
    const Dims& shape = context.inputs[0];
    const int64_t slice = element_count(shape, gathering.axis + 1, shape.size());
    slice_bytes_ = to_size(slice) * gathering.element_bytes;
    constexpr int64_t kLookUpCost = 4;
    split_ = split_work(element_count(shape, 0, gathering.axis) * indices_, slice + kLookUpCost,
                        context.threads);
  }

  void run(const RunContext& context) const override {
    split_.run(context.team, [&](int64_t begin, int64_t end, int /*worker*/) {
      if (slice_bytes_ == 4) {
        copy<4>(context, begin, end);
      } else {
        copy<0>(context, begin, end);
      }
    });
  }

 private:
  // `Bytes` is 0 for slices of any size.
  template <size_t Bytes>
  void copy(const RunContext& context, int64_t begin, int64_t end) const {
    const size_t bytes = Bytes != 0 ? Bytes : slice_bytes_;
    int64_t first = begin / indices_ * size_;
    int64_t i = begin % indices_;
    for (int64_t slice = begin; slice < end; ++slice) {
      const int64_t index =
          wide_indices_ ? context.input<int64_t>(1)[i] : context.input<int32_t>(1)[i];
      if (!from_end_ && (index < 0 || index >= size_)) {
        fail(Code::kInvalidInput, "index ", index, " is outside the table, which has ", size_,
             " entries");
      }
      if (index < -size_ || index >= size_) {
        fail(Code::kInvalidInput, "index ", index, " is outside an axis of size ", size_);
      }
      std::memcpy(context.output<std::byte>() + to_size(slice) * bytes,
                  context.input<std::byte>(0) +
                      to_size(first + (index < 0 ? index + size_ : index)) * bytes,
                  bytes);
      if (++i == indices_) {
        i = 0;
        first += size_;
      }
    }
  }

  bool wide_indices_;
  bool from_end_;
  int64_t size_;
  int64_t indices_;
  size_t slice_bytes_ = 0;
  Split split_;
};

}  // namespace

KernelPtr compile(const op::Gather& op, const Request& request) {
  const DType dtype = request.operand(0).dtype;
  if (op.elementwise || dtype_bits(dtype) < 8) return nullptr;
  return make_kernel<GatherStep>(
      "slice copy", Gathering{op.axis, byte_size(dtype, 1), request.operand(1).dtype == DType::kI64,
                              op.from_end});
}

}  // namespace twite::cpu
