// Gather, and the Scatter that adds, which is its gradient.
#include "backends/cpu/functions.h"
#include "backends/cpu/operators.h"
#include "backends/cpu/short_copy.h"
#include "backends/cpu/work.h"
#include "base/error.h"

namespace twite::cpu {
namespace {

struct Gathering {
  const Kernels& kernels;
  op::Gather op;
  size_t element_bits;
  bool wide_indices;
};

// The runs of x's elements that a Gather reads: whole slices, or with `elementwise` lone elements.
class Picks {
 public:
  Picks(const Gathering& gathering, const BindContext& context)
      : gathering_(gathering),
        size_(context.inputs[0][gathering.op.axis]),
        indices_(element_count(context.inputs[1])) {
    const Dims& shape = context.inputs[0];
    const int axis = gathering.op.axis;
    if (gathering.op.elementwise) {
      shape_ = context.inputs[1];
      strides_ = dense_strides(shape);
      stride_ = std::exchange(strides_[axis], 0);
    } else {
      length_ = element_count(shape, axis + 1, shape.size());
      shape_ = {element_count(shape, 0, axis), indices_};
      strides_ = {size_, 0};
    }
  }

  int64_t count() const { return element_count(shape_); }
  int64_t length() const { return length_; }
  Split split(int threads) const {
    constexpr int64_t kLookUpCost = 4;
    return split_work(count(), length_ + kLookUpCost, threads);
  }

  // Calls body(its place among the picks, its place in x) for some picks. Places count runs.
  template <class Body>
  void visit(const RunContext& context, int64_t begin, int64_t end, const Body& body) const {
    const int64_t columns = shape_.back();
    // Copies, which no store of the body's can be thought to change.
    const int64_t step = strides_.back();
    const int64_t stride = stride_;
    const auto size = static_cast<uint64_t>(size_);
    const auto* wide = gathering_.wide_indices ? context.input<int64_t>(1) : nullptr;
    const auto* narrow = context.input<int32_t>(1);
    for (int64_t pick = begin; pick < end;) {
      int64_t from = 0;
      int64_t rest = pick;
      for (int axis = shape_.size() - 1; axis >= 0; rest /= shape_[axis--]) {
        from += rest % shape_[axis] * strides_[axis];
      }
      const int64_t stop = std::min(end, pick - pick % columns + columns);
      for (int64_t i = pick % indices_; pick < stop; ++pick, ++i, from += step) {
        const int64_t index = wide != nullptr ? wide[i] : narrow[i];
        body(pick, from + (static_cast<uint64_t>(index) < size ? index : from_end(index)) * stride);
      }
    }
  }

 private:
  // For an index that is negative, or too large.
  int64_t from_end(int64_t index) const {
    if (!gathering_.op.from_end) {
      fail(Code::kInvalidInput, "index ", index, " is outside the table, which has ", size_,
           " entries");
    }
    if (index < -size_ || index >= size_) {
      fail(Code::kInvalidInput, "index ", index, " is out of range for an axis of size ", size_);
    }
    return index + size_;
  }

  const Gathering& gathering_;
  int64_t size_;
  int64_t indices_;
  int64_t length_ = 1;
  Dims shape_;          // Of the picks.
  Dims strides_;        // In x, along each of those axes,
  int64_t stride_ = 1;  // and along the one that is indexed.
};

class GatherStep final : public Step {
 public:
  GatherStep(const Gathering& gathering, const BindContext& context)
      : picks_(gathering, context),
        run_bytes_(to_size(picks_.length()) * gathering.element_bits / 8),
        split_(picks_.split(context.threads)) {}

  void run(const RunContext& context) const override {
    split_.run(context.team, [&](int64_t begin, int64_t end, int /*worker*/) {
      if (run_bytes_ == 4) {
        copy<4>(context, begin, end);
      } else if (run_bytes_ == 1) {
        copy<1>(context, begin, end);
      } else {
        copy<0>(context, begin, end);
      }
    });
  }

 private:
  // `Bytes` is 0 for runs of any size.
  template <size_t Bytes>
  void copy(const RunContext& context, int64_t begin, int64_t end) const {
    const size_t bytes = Bytes != 0 ? Bytes : run_bytes_;
    const std::byte* x = context.input<std::byte>(0);
    std::byte* y = context.output<std::byte>();
    picks_.visit(context, begin, end, [=](int64_t to, int64_t from) {
      copy_short(y + to_size(to) * bytes, x + to_size(from) * bytes, bytes);
    });
  }

  Picks picks_;
  size_t run_bytes_;
  Split split_;
};

// Updates may meet in one place, so one thread adds them all, in their order.
class ScatterAddStep final : public Step {
 public:
  ScatterAddStep(const Gathering& gathering, const BindContext& context)
      : kernels_(gathering.kernels),
        picks_(gathering, context),
        copies_(split_work(element_count(context.outputs[0]), 1, context.threads)),
        updates_(picks_.split(1)) {}

  void run(const RunContext& context) const override {
    float* y = context.output<float>();
    copies_.run(context.team, [&](int64_t begin, int64_t end, int /*worker*/) {
      std::copy_n(context.input<float>(0) + begin, end - begin, y + begin);
    });
    const float* updates = context.input<float>(2);
    const int64_t length = picks_.length();
    for (int64_t task = 0; task < updates_.tasks; ++task) {
      context.team.poll();
      picks_.visit(
          context, updates_.begin(task), updates_.end(task), [&](int64_t from, int64_t to) {
            float* run = y + to * length;
            if (length == 1) {
              *run += updates[from];
            } else {
              apply(kernels_, BinaryFn::kAdd, run, updates + from * length, run, to_size(length));
            }
          });
    }
  }

 private:
  const Kernels& kernels_;
  Picks picks_;
  Split copies_;
  Split updates_;
};

Gathering gathering_of(const op::Gather& op, const Request& request) {
  return {request.kernels, op, to_size(dtype_bits(request.operand(0).dtype)),
          request.operand(1).dtype == DType::kI64};
}

}  // namespace

KernelPtr compile(const op::Gather& op, const Request& request) {
  const Type& x = request.operand(0);
  if (dtype_bits(x.dtype) < 8) {
    // Slices of packed elements must be whole bytes.
    const Size length = product(std::span(x.shape).subspan(to_size(op.axis) + 1));
    if (op.elementwise || floor_mod(length, 2) != 0) return nullptr;
  }
  return make_kernel<GatherStep>(op.elementwise ? "element copy" : "slice copy",
                                 gathering_of(op, request));
}

KernelPtr compile(const op::Scatter& op, const Request& request) {
  if (!request.on_float32() || op.combine != op::Scatter::Combine::kAdd) return nullptr;
  return make_kernel<ScatterAddStep>(str("sums ", request.tier),
                                     gathering_of({op.axis, op.elementwise}, request));
}

}  // namespace twite::cpu
