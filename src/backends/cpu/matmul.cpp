// MatMul. A constant matrix is packed once; any other is packed into the scratch for each run.
#include <optional>

#include "backends/cpu/operators.h"
#include "backends/cpu/product.h"
#include "backends/cpu/strided_copy.h"

namespace twite::cpu {
namespace {

struct Multiplying {
  const Kernels& kernels;
  op::MatMul op;
  WeightOrder order;
  std::shared_ptr<const Buffer> packed;
};

class MatMulStep final : public Step {
 public:
  MatMulStep(const Multiplying& matmul, const BindContext& context)
      : matmul_(matmul), a_(context.inputs[0]), b_(context.inputs[1]), out_(context.outputs[0]) {
    const int rank = out_.size();
    const int threads = context.threads;
    depth_ = a_[rank - (matmul.op.transpose_a ? 2 : 1)];
    packing_ = choose_packing(matmul.kernels, 1, out_.back(), depth_, 1);

    // One b for all makes the batch into more rows.
    const int64_t batch = element_count(out_, 0, rank - 2);
    const bool one_b = element_count(b_, 0, b_.size() - 2) == 1;
    rows_ = out_[rank - 2] * (one_b ? batch : 1);
    const int64_t matrices = one_b ? 1 : batch;
    by_matrix_ = matrices >= threads && matrices > 1;
    const int64_t cost = checked_mul(packing_.floats(), ceil_div(rows_, matmul.kernels.lanes) + 1);
    split_ = by_matrix_ ? split_work(matrices, cost, threads) : Split{matrices, 1};

    product_.emplace(matmul.kernels, packing_, matrix_geometry(rows_, depth_),
                     by_matrix_ ? 1 : threads, threads, scratch_);
    if (!matmul.packed) packed_ = scratch_.add<float>(packing_.floats(), by_matrix_ ? threads : 1);
    if (matmul.op.transpose_a) {
      Dims order = Dims::range(rank);
      std::swap(order[rank - 2], order[rank - 1]);
      const Dims shape = permuted(a_, order);
      transpose_.emplace(shape, permuted(dense_strides(a_), order), dense_strides(shape),
                         sizeof(float), threads);
      transposed_ = scratch_.add<float>(element_count(shape));
    }
  }

  size_t scratch_bytes() const override { return scratch_.bytes(); }

  void run(const RunContext& context) const override {
    const float* a = context.input<float>(0);
    if (transpose_) {
      transpose_->run(a, transposed_.in(context.scratch), context.team);
      a = transposed_.in(context.scratch);
    }
    if (by_matrix_) {
      split_.run(context.team, [&](int64_t begin, int64_t end, int worker) {
        multiply(context, a, begin, end, worker);
      });
    } else {
      multiply(context, a, 0, split_.items, 0);
    }
  }

 private:
  // Which of an operand's matrices goes into the result's.
  int64_t matrix_of(const Dims& operand, int64_t matrix) const {
    int64_t index = 0;
    int64_t stride = 1;
    for (int i = operand.size() - 3; i >= 0; --i) {
      if (operand[i] > 1) index += matrix % out_[i] * stride;
      stride *= operand[i];
      matrix /= out_[i];
    }
    return index;
  }

  void multiply(const RunContext& context, const float* a, int64_t begin, int64_t end,
                int worker) const {
    const Destination destination = Destination::of(matmul_.op.epilogue, context);
    float* packed =
        matmul_.packed ? matmul_.packed->as<float>() : packed_.in(context.scratch, worker);
    int64_t last_packed = -1;
    for (int64_t matrix = begin; matrix < end; ++matrix) {
      const int64_t b = matrix_of(b_, matrix);
      if (!matmul_.packed && b != last_packed) {
        pack(packing_, matmul_.order, context.input<float>(1) + b * depth_ * out_.back(), packed,
             by_matrix_ ? nullptr : &context.team);
        last_packed = b;
      }
      const Product::Operands operands{a + matrix_of(a_, matrix) * rows_ * depth_, packed,
                                       destination.moved(matrix * rows_ * out_.back())};
      if (by_matrix_) {
        product_->run_alone(operands, context.scratch, worker, context.team);
      } else {
        product_->run(operands, context.scratch, context.team);
      }
    }
  }

  const Multiplying& matmul_;
  Dims a_;
  Dims b_;
  Dims out_;
  int64_t rows_ = 0;
  int64_t depth_ = 0;
  Packing packing_;
  bool by_matrix_ = false;  // Whether threads share the matrices, and not each matrix.
  Split split_;
  ScratchLayout scratch_;
  std::optional<Product> product_;
  ScratchSlot<float> packed_;
  std::optional<StridedCopy> transpose_;
  ScratchSlot<float> transposed_;
};

}  // namespace

KernelPtr compile(const op::MatMul& op, const Request& request) {
  if (!request.on_float32()) return nullptr;
  Multiplying matmul{request.kernels, op, {.by_input = !op.transpose_b}};
  if (const Constant* b = request.constant(1)) {
    const Dims& shape = b->shape();
    const int rank = shape.size();
    if (element_count(shape, 0, rank - 2) == 1) {
      const Packing packing =
          choose_packing(request.kernels, 1, shape[rank - (op.transpose_b ? 2 : 1)],
                         shape[rank - (op.transpose_b ? 1 : 2)], 1);
      matmul.packed = pack_constant(packing, matmul.order, *b, request.context);
    }
  }
  const int held = matmul.packed ? 1 : -1;
  return make_kernel<MatMulStep>(str("matmul ", request.tier), std::move(matmul), held);
}

}  // namespace twite::cpu
