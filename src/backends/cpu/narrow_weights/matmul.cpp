// MatMul with weights that stay narrow. A few rows unpack them in registers. Many rows unpack a
// part of a panel at a time into the scratch, for the float tile.
#include "backends/cpu/narrow_weights/matrix.h"
#include "backends/cpu/product.h"

namespace twite::cpu {
namespace {

// As in a float product: a shorter part would pass over the output too often.
constexpr int64_t kUnpackedDepth = 1024;
// Each block of rows unpacks the weights again, which costs as much as four more rows.
constexpr int64_t kLeastBlockRows = 96;
constexpr int64_t kMostBlockRows = 256;

struct NarrowMatMul {
  const Kernels& kernels;
  NarrowUnpackKernel unpack;
  NarrowRowKernel row;
  Epilogue epilogue;
  NarrowMatrix matrix;

  const uint32_t* words(int64_t panel, int64_t segment) const {
    return matrix.packed->as<uint32_t>() + matrix.offset(panel, segment);
  }
  // Of the panels from `first` to `end`.
  int64_t columns(int64_t first, int64_t end) const {
    return std::min(end * matrix.width, matrix.columns) - first * matrix.width;
  }
  // In the units of split_work.
  int64_t panel_cost(int64_t rows) const {
    return checked_mul(matrix.depth * matrix.width / matrix.lanes, rows);
  }
};

class FewRowsStep final : public Step {
 public:
  FewRowsStep(const NarrowMatMul& matmul, int64_t rows, int threads)
      : matmul_(matmul),
        rows_(static_cast<int>(rows)),
        split_(split_work(matmul.matrix.panels(), matmul.panel_cost(rows), threads)) {
    const int64_t segments = matmul.matrix.segment_count();
    for (int r = 0; r < rows_; ++r) {
      segments_.push_back(scratch_.add<NarrowRow::Segment>(segments));
      values_.push_back(scratch_.add<float>(segments * matmul.matrix.steps * kNarrowStep));
    }
  }

  ScratchSize scratch_size() const override { return scratch_.size(); }

  void run(const RunContext& context) const override {
    const NarrowMatrix& matrix = matmul_.matrix;
    const NarrowSegments segments = matrix.segments(0, matrix.segment_count());
    const auto row = [&](int r) {
      return NarrowRow{segments_[to_size(r)].in(context.scratch),
                       values_[to_size(r)].in(context.scratch)};
    };
    for (int r = 0; r < rows_; ++r) {
      matmul_.row.prepare(segments, context.input<float>(0) + r * matrix.depth, row(r));
    }
    const Destination destination = Destination::of(matmul_.epilogue, context);
    split_.run(context.team, [&](int64_t first, int64_t end, int /*worker*/) {
      for (int64_t panel = first; panel < end; ++panel) {
        for (int r = 0; r < rows_; ++r) {
          matmul_.row.multiply(
              segments, row(r), matmul_.words(panel, 0), to_size(matmul_.columns(panel, panel + 1)),
              destination.finish(r * matrix.columns, matrix.columns, panel * matrix.width));
        }
      }
      destination.activate(matmul_.kernels, first * matrix.width, matrix.columns, rows_,
                           matmul_.columns(first, end));
    });
  }

 private:
  const NarrowMatMul& matmul_;
  int rows_;
  Split split_;
  ScratchLayout scratch_;
  std::vector<ScratchSlot<NarrowRow::Segment>> segments_;  // These two are by row.
  std::vector<ScratchSlot<float>> values_;
};

class ManyRowsStep final : public Step {
 public:
  ManyRowsStep(const NarrowMatMul& matmul, int64_t rows, int threads) : matmul_(matmul) {
    const NarrowMatrix& matrix = matmul.matrix;
    const int64_t padded = matrix.steps * kNarrowStep;
    parts_ = {matrix.segment_count(), ceil_div(matrix.segment_count(), kUnpackedDepth / padded)};
    const int64_t depth = parts_.end(0) * padded;
    // A block of rows stays in a third of the level 2 cache while the panels pass over it.
    const int64_t fitting = static_cast<int64_t>(l2_cache_bytes() / sizeof(float)) / 3 / depth;
    blocks_ = {rows, ceil_div(rows, std::clamp(fitting, kLeastBlockRows, kMostBlockRows))};
    panels_ = split_work(matrix.panels(), matmul.panel_cost(blocks_.end(0)), threads);
    table_ = scratch_.add<const float*>(blocks_.end(0), threads);
    unpacked_ = scratch_.add<float>(depth * matrix.width, threads);
  }

  ScratchSize scratch_size() const override { return scratch_.size(); }

  void run(const RunContext& context) const override {
    context.team.parallel_for(blocks_.tasks * panels_.tasks, [&](int64_t task, int worker) {
      run_block(context, task / panels_.tasks, task % panels_.tasks, worker);
    });
  }

 private:
  void run_block(const RunContext& context, int64_t block, int64_t share, int worker) const {
    const NarrowMatrix& matrix = matmul_.matrix;
    const int64_t first_row = blocks_.begin(block);
    const int64_t rows = blocks_.end(block) - first_row;
    const int64_t first_panel = panels_.begin(share);
    const int64_t end_panel = panels_.end(share);
    const Destination destination =
        Destination::of(matmul_.epilogue, context).moved(first_row * matrix.columns);
    float* unpacked = unpacked_.in(context.scratch, worker);
    const float** table = table_.in(context.scratch, worker);
    for (int64_t r = 0; r < rows; ++r) {
      table[r] = context.input<float>(0) + (first_row + r) * matrix.depth;
    }

    for (int64_t part = 0; part < parts_.tasks; ++part) {
      const int64_t first = parts_.begin(part);
      const NarrowSegments segments = matrix.segments(first, parts_.end(part));
      for (int64_t panel = first_panel; panel < end_panel; ++panel) {
        const int64_t columns = matmul_.columns(panel, panel + 1);
        const int64_t vectors = ceil_div(columns, matrix.lanes);
        matmul_.unpack(segments, matmul_.words(panel, first), to_size(vectors), unpacked);
        const auto* ahead = static_cast<const float*>(
            static_cast<const void*>(matmul_.words(std::min(panel + 1, end_panel - 1), first)));
        DotArgs args{.table = table,
                     .offset = segments.starts[0],
                     .taps = 1,
                     .depth = segments.starts[segments.count] - segments.starts[0],
                     .weights = unpacked,
                     .ahead = ahead,
                     .ahead_end = ahead + segments.count * to_size(matrix.segment_words()),
                     .last_columns = static_cast<int>(columns - (vectors - 1) * matrix.lanes),
                     .accumulate = part > 0,
                     .finish = destination.finish_of_chunk(0, matrix.columns, panel * matrix.width,
                                                           part == 0, part + 1 == parts_.tasks)};
        multiply_panel(matmul_.kernels, args, vectors, rows);
      }
    }
    destination.activate(matmul_.kernels, first_panel * matrix.width, matrix.columns, rows,
                         matmul_.columns(first_panel, end_panel));
  }

  const NarrowMatMul& matmul_;
  Split parts_;   // Over segments.
  Split blocks_;  // Over rows.
  Split panels_;
  ScratchLayout scratch_;
  ScratchSlot<const float*> table_;
  ScratchSlot<float> unpacked_;
};

class NarrowMatMulKernel final : public Kernel {
 public:
  NarrowMatMulKernel(std::string name, NarrowMatMul matmul)
      : name_(std::move(name)), matmul_(std::move(matmul)) {}

  std::string name() const override { return name_; }
  bool holds(size_t operand) const override { return operand == 1; }

  std::unique_ptr<Step> bind(const BindContext& context) const override {
    const int64_t rows = element_count(context.outputs[0]) / matmul_.matrix.columns;
    if (rows <= matmul_.row.most_rows) {
      return std::make_unique<FewRowsStep>(matmul_, rows, context.threads);
    }
    return std::make_unique<ManyRowsStep>(matmul_, rows, context.threads);
  }

 private:
  std::string name_;
  NarrowMatMul matmul_;
};

struct NarrowTier {
  const NarrowKernels& kernels;
  const NarrowRowKernel* rows = kernels.row;
};

NarrowTier narrow_tier([[maybe_unused]] Isa isa) {
#if defined(__x86_64__)
  if (isa == Isa::kAvx512Vnni) return {kAvx512NarrowKernels, kAvx512VnniNarrowRows};
  if (isa == Isa::kAvx512) return {kAvx512NarrowKernels};
  if (isa == Isa::kAvxVnni) return {kAvx2NarrowKernels, kAvxVnniNarrowRows};
  return {isa == Isa::kAvx2 ? kAvx2NarrowKernels : kSse2NarrowKernels};
#elif defined(__aarch64__)
  return {kNeonNarrowKernels, isa == Isa::kNeon ? kNeonNarrowKernels.row : kDotProdNarrowRows};
#elif defined(__arm__)
  return {kNeonNarrowKernels};
#else
  return {kScalarNarrowKernels};
#endif
}

}  // namespace

KernelPtr compile_narrow_matmul(const op::MatMul& op, const Coded& weights,
                                const Request& request) {
  // A lone row would fill only half of a matrix instruction.
  const Isa isa = request.isa == Isa::kI8mm ? Isa::kDotProd : request.isa;
  const NarrowTier tier = narrow_tier(isa);
  std::optional<NarrowMatrix> matrix =
      pack_narrow(weights, op.transpose_b, tier.kernels.vectors, request);
  if (!matrix) return nullptr;
  const int size = matrix->bits == 4 ? 0 : 1;
  return std::make_unique<NarrowMatMulKernel>(
      str("matmul ", request.operand(1).dtype, " weights ", isa_name(isa)),
      NarrowMatMul{request.kernels, tier.kernels.unpack[size], tier.rows[size], op.epilogue,
                   std::move(*matrix)});
}

}  // namespace twite::cpu
