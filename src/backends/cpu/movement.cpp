// Transpose, broadcast, slice and concat: each is a few strided copies.
#include "backends/cpu/operators.h"
#include "backends/cpu/strided_copy.h"
#include "backends/strides.h"

namespace twite::cpu {
namespace {

// One operand's way into the result. Offsets and strides count elements.
struct View {
  Dims shape;
  Dims source_strides;
  int64_t source_offset = 0;
  int64_t target_offset = 0;
};

std::vector<View> views(const op::Transpose& op, const BindContext& context) {
  return {{context.outputs[0], permuted(dense_strides(context.inputs[0]), op.order)}};
}

std::vector<View> views(const op::Broadcast& /*op*/, const BindContext& context) {
  return {{context.outputs[0], broadcast_strides(context.inputs[0])}};
}

std::vector<View> views(const op::Slice& op, const BindContext& context) {
  View view{context.outputs[0], dense_strides(context.inputs[0])};
  for (int i = 0; i < view.shape.size(); ++i) {
    view.source_offset += context.evaluate(op.start[i]) * view.source_strides[i];
    if (view.shape[i] > 1) view.source_strides[i] *= op.step[i];
  }
  return {view};
}

std::vector<View> views(const op::Concat& op, const BindContext& context) {
  const int64_t stride = dense_strides(context.outputs[0])[op.axis];
  std::vector<View> parts;
  int64_t offset = 0;
  for (const Dims& shape : context.inputs) {
    parts.push_back({shape, dense_strides(shape), 0, offset * stride});
    offset += shape[op.axis];
  }
  return parts;
}

template <class AnyOp>
struct Movement {
  AnyOp op;
  size_t element_bytes;
};

class CopyStep final : public Step {
 public:
  template <class AnyOp>
  CopyStep(const Movement<AnyOp>& movement, const BindContext& context) {
    const Dims target_strides = dense_strides(context.outputs[0]);
    const size_t bytes = movement.element_bytes;
    for (const View& view : views(movement.op, context)) {
      parts_.push_back({{view.shape, view.source_strides, target_strides, bytes, context.threads},
                        to_size(view.source_offset) * bytes,
                        to_size(view.target_offset) * bytes});
    }
  }

  void run(const RunContext& context) const override {
    for (size_t i = 0; i < parts_.size(); ++i) {
      if (context.inputs[i] == nullptr) continue;  // It is in its place already.
      const Part& part = parts_[i];
      part.copy.run(context.input<std::byte>(i) + part.source_offset,
                    context.output<std::byte>() + part.target_offset, context.team);
    }
  }

 private:
  struct Part {
    StridedCopy copy;
    size_t source_offset;
    size_t target_offset;
  };
  std::vector<Part> parts_;
};

template <class AnyOp>
KernelPtr compile_copy(const AnyOp& op, const Request& request) {
  const DType dtype = request.operand(0).dtype;
  if (dtype_bits(dtype) < 8) return nullptr;
  return make_kernel<CopyStep>("strided copy", Movement<AnyOp>{op, byte_size(dtype, 1)});
}

}  // namespace

KernelPtr compile(const op::Transpose& op, const Request& request) {
  return compile_copy(op, request);
}

KernelPtr compile(const op::Broadcast& op, const Request& request) {
  return compile_copy(op, request);
}

KernelPtr compile(const op::Slice& op, const Request& request) { return compile_copy(op, request); }

KernelPtr compile(const op::Concat& op, const Request& request) {
  return compile_copy(op, request);
}

}  // namespace twite::cpu
