// MatMul. A constant matrix is packed once; any other is read where it lies.
#include <optional>

#include "backends/cpu/broadcast_rows.h"
#include "backends/cpu/operators.h"
#include "backends/cpu/product.h"
#include "backends/cpu/strided_copy.h"
#include "backends/cpu/strided_product.h"
#include "backends/cpu/thinned_product.h"

namespace twite::cpu {
namespace {

struct Multiplying {
  const Kernels& kernels;
  op::MatMul op;
  std::shared_ptr<const Buffer> packed;
};

int64_t depth_of(const op::MatMul& op, const Dims& a) {
  return a[a.size() - (op.transpose_a ? 2 : 1)];
}

// With one constant b for all, the batch is more rows.
class PackedMatMulStep final : public Step {
 public:
  PackedMatMulStep(const Multiplying& matmul, const BindContext& context)
      : matmul_(matmul), product_(make_product(context)) {
    if (!matmul.op.transpose_a) return;
    const Dims& a = context.inputs[0];
    Dims order = Dims::range(a.size());
    std::swap(order[a.size() - 2], order[a.size() - 1]);
    const Dims shape = permuted(a, order);
    transpose_.emplace(shape, permuted(dense_strides(a), order), dense_strides(shape),
                       sizeof(float), context.threads);
    transposed_ = scratch_.add<float>(element_count(shape));
  }

  ScratchSize scratch_size() const override { return scratch_.size(); }

  void run(const RunContext& context) const override {
    const float* a = context.input<float>(0);
    if (transpose_) {
      transpose_->run(a, transposed_.in(context.scratch), context.team);
      a = transposed_.in(context.scratch);
    }
    product_.run({a, matmul_.packed->as<float>(), Destination::of(matmul_.op.epilogue, context)},
                 context.scratch, context.team);
  }

 private:
  Product make_product(const BindContext& context) {
    const Dims& out = context.outputs[0];
    const int64_t depth = depth_of(matmul_.op, context.inputs[0]);
    return {matmul_.kernels, choose_packing(matmul_.kernels, 1, out.back(), depth, 1),
            matrix_geometry(element_count(out) / out.back(), depth), context.threads, scratch_};
  }

  const Multiplying& matmul_;
  ScratchLayout scratch_;
  Product product_;
  std::optional<StridedCopy> transpose_;
  ScratchSlot<float> transposed_;
};

class MatMulStep final : public Step {
 public:
  MatMulStep(const Multiplying& matmul, const BindContext& context)
      : epilogue_(matmul.op.epilogue),
        a_(context.inputs[0]),
        b_(context.inputs[1]),
        out_(context.outputs[0]),
        depth_(depth_of(matmul.op, a_)) {
    const int rank = out_.size();
    const int64_t height = out_[rank - 2];
    const int64_t columns = out_.back();
    // One b for all makes the batch into more rows.
    const int64_t batch = element_count(out_, 0, rank - 2);
    const int64_t stacked = element_count(b_, 0, b_.size() - 2) == 1 ? batch : 1;
    rows_ = height * stacked;

    const bool a_turned = matmul.op.transpose_a;
    const bool b_turned = matmul.op.transpose_b;
    product_.emplace(matmul.kernels,
                     StridedProduct::Layout{
                         .matrices = batch / stacked,
                         .rows = {{stacked, height * depth_}, {height, a_turned ? 1 : depth_}},
                         .depth = {{depth_, a_turned ? height : 1}},
                         .columns = columns,
                         .b_stride = b_turned ? depth_ : columns,
                         .b_by_column = b_turned,
                         .out_stride = columns},
                     context.threads, scratch_);

    const ThinnedProduct::Layout thinned{a_turned ? depth_ : rows_, a_turned ? rows_ : depth_,
                                         columns, a_turned, b_turned};
    const bool plain = !epilogue_.bias && !epilogue_.residual && epilogue_.activation.is_identity();
    const bool one_matrix = a_turned ? batch == 1 && plain : batch == stacked;
    if (matmul.op.in_gradient && one_matrix && ThinnedProduct::may_pay(thinned)) {
      thinned_.emplace(matmul.kernels, thinned, context.threads);
    }
  }

  ScratchSize scratch_size() const override {
    ScratchSize size = scratch_.size();
    if (thinned_) size.cover(thinned_->scratch_size());
    return size;
  }

  void run(const RunContext& context) const override {
    const Destination destination = Destination::of(epilogue_, context);
    const auto operands = [&](int64_t matrix) {
      return StridedProduct::Operands{
          context.input<float>(0) + matrix_of(a_, out_, matrix) * rows_ * depth_,
          context.input<float>(1) + matrix_of(b_, out_, matrix) * depth_ * out_.back(),
          destination.moved(matrix * rows_ * out_.back())};
    };
    if (thinned_ && thinned_->run(operands(0), context.scratch, context.team)) return;
    product_->run(operands, context.scratch, context.team);
  }

 private:
  const Epilogue& epilogue_;
  Dims a_;
  Dims b_;
  Dims out_;
  int64_t depth_;
  int64_t rows_ = 0;
  ScratchLayout scratch_;
  std::optional<StridedProduct> product_;
  std::optional<ThinnedProduct> thinned_;
};

}  // namespace

KernelPtr compile(const op::MatMul& op, const Request& request) {
  if (!request.on_float32()) return nullptr;
  Multiplying matmul{request.kernels, op};
  std::string name = str("matmul ", request.tier);
  const Constant* b = request.constant(1);
  if (b == nullptr || element_count(b->shape(), 0, b->shape().size() - 2) != 1) {
    return make_kernel<MatMulStep>(std::move(name), std::move(matmul));
  }
  const Dims& shape = b->shape();
  const int rank = shape.size();
  const Packing packing = choose_packing(request.kernels, 1, shape[rank - (op.transpose_b ? 2 : 1)],
                                         shape[rank - (op.transpose_b ? 1 : 2)], 1);
  matmul.packed = pack_constant(packing, {.by_input = !op.transpose_b}, *b, request.context);
  return make_kernel<PackedMatMulStep>(std::move(name), std::move(matmul), 1);
}

}  // namespace twite::cpu
