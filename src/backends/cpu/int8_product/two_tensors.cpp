#include "backends/cpu/int8_product/two_tensors.h"

#include "backends/cpu/broadcast_rows.h"
#include "backends/cpu/int8_product/depth.h"
#include "backends/cpu/int8_product/interleave.h"
#include "backends/cpu/int8_product/requantization.h"
#include "base/error.h"

namespace twite::cpu::int8_product {
namespace {

// Each block of rows packs the panels again.
constexpr int64_t kMostRowsInBlock = 4 * kWaitingPixels;

struct TwoTensors {
  const Table& table;
  bool transposed;  // The right one.
  Coded a;
  Coded b;
  DType a_dtype;
  DType b_dtype;
  double result_scale;
  Ending ending;
  int64_t most_depth;
};

// A block's strip begins with a row of a's zero point. What the tiles make of that row is just what
// the other rows' sums have too much.
class TwoTensorsStep final : public Step {
 public:
  TwoTensorsStep(const TwoTensors& product, const BindContext& context)
      : product_(product),
        table_(product.table),
        a_(context.inputs[0]),
        b_(context.inputs[1]),
        out_(context.outputs[0]),
        layout_(table_, 1, out_.back(), a_.back(), 1, 1) {
    // One b for all makes the batch into more rows.
    const bool stacks = element_count(b_, 0, b_.size() - 2) == 1;
    const int64_t matrices = stacks ? 1 : element_count(out_, 0, out_.size() - 2);
    const int64_t rows = element_count(out_) / out_.back() / matrices;
    blocks_ = {rows, ceil_div(rows, kMostRowsInBlock)};
    const int64_t most = blocks_.end(0);
    paired_ = table_.widen != nullptr && most >= kLeastPairedPixels;

    // The last tile of a block repeats its last row.
    pixels_.resize(kMostTileRows);
    for (int64_t i = 0; i < round_up(most, kWaitingPixels); ++i) {
      pixels_.push_back(checked_cast<size_t>(checked_mul(std::min(i + 1, most), layout_.depth())));
    }
    const int64_t panel_bytes = checked_mul(layout_.panel, layout_.depth());
    const int threads = context.threads;
    split_ = split_work(matrices * blocks_.tasks * layout_.panels(),
                        (panel_bytes + 16 * layout_.panel) / 8 * (most + 8) / table_.speed * 16,
                        threads);
    const int64_t elements = checked_mul(most + 1, layout_.depth());
    strip_ = scratch_.add<std::byte>(elements * (table_.widens ? 2 : 1) + kSlackBytes, threads);
    terms_ = scratch_.add<uint32_t>(std::ssize(pixels_), threads);
    panel_ = scratch_.add<int8_t>(panel_bytes, threads);
    wide_panel_ = scratch_.add<int16_t>(paired_ ? panel_bytes : 0, threads);
    sums_ = scratch_.add<uint32_t>(kWaitingPixels * layout_.panel, threads);
  }

  ScratchSize scratch_size() const override { return scratch_.size(); }

  void run(const RunContext& context) const override {
    const size_t a = product_.a.scale_operand;
    const size_t b = product_.b.scale_operand;
    const uint8_t b_flip = product_.b_dtype == DType::kU8 ? 0x80 : 0;
    Grids grids{*context.input<uint8_t>(a + 1), b_flip};
    std::ranges::fill(grids.b_zeros, static_cast<int8_t>(*context.input<uint8_t>(b + 1) ^ b_flip));
    const double scale = static_cast<double>(*context.input<float>(a)) * *context.input<float>(b);
    std::ranges::fill(grids.multipliers, finite_float(scale / product_.result_scale));
    grids.term_factor = paired_         ? ~uint32_t{0}
                        : table_.widens ? 0
                                        : static_cast<uint32_t>(-grids.b_zeros[0]);

    split_.run(context.team, [&](int64_t begin, int64_t end, int worker) {
      for (int64_t i = begin; i < end; ++i) {
        const int64_t block = i / layout_.panels() % blocks_.tasks;
        const Part part{i / layout_.panels() / blocks_.tasks, blocks_.begin(block),
                        blocks_.end(block) - blocks_.begin(block),
                        i % layout_.panels() * layout_.panel, worker};
        if (i == begin || part.column == 0) make_strip(context, grids, part);
        pack_panel(context, grids, part);
        multiply(context, grids, part);
      }
    });
  }

 private:
  struct Grids {
    uint8_t a_zero;
    uint8_t b_flip;
    uint32_t term_factor;
    int8_t b_zeros[kMostColumns * kMostGroup];
    float multipliers[kMostColumns];
  };

  // A block of rows by one panel.
  struct Part {
    int64_t matrix;
    int64_t row;
    int64_t rows;
    int64_t column;
    int worker;
  };

  Windows windows(const RunContext& context, const Part& part) const {
    static constexpr size_t kOneRun = 0;
    return {strip_.in(context.scratch, part.worker), pixels_.data(), &kOneRun,
            to_size(layout_.runs), to_size(layout_.depth())};
  }

  void make_strip(const RunContext& context, const Grids& grids, const Part& part) const {
    const size_t depth = to_size(a_.back());
    const size_t stride = to_size(layout_.depth());
    const uint8_t flip = flip_for(table_, product_.a_dtype);
    std::byte* const strip = strip_.in(context.scratch, part.worker);
    table_.convert(
        {.rows = 1, .before = stride, .flip = flip, .padding = grids.a_zero, .to = strip});
    const int64_t first = matrix_of(a_, out_, part.matrix) * blocks_.items + part.row;
    table_.convert({.from = context.input<uint8_t>(0) + to_size(first) * depth,
                    .from_stride = depth,
                    .rows = to_size(part.rows),
                    .count = depth,
                    .flip = flip,
                    .to = strip + stride * (table_.widens ? 2 : 1),
                    .to_stride = stride});
    if (grids.term_factor == 0) return;
    table_.terms(windows(context, part), to_size(kMostTileRows + part.rows), grids.term_factor,
                 terms_.in(context.scratch, part.worker));
  }

  void pack_panel(const RunContext& context, const Grids& grids, const Part& part) const {
    const int64_t depth = layout_.inputs;
    const int64_t columns = layout_.outputs;
    const int64_t width = layout_.panel_width(part.column);
    int8_t* const panel = panel_.in(context.scratch, part.worker);
    if (depth < layout_.depth()) std::fill_n(panel, width * layout_.depth(), grids.b_zeros[0]);
    const bool turned = product_.transposed;
    interleave({.from = context.input<uint8_t>(1) +
                        matrix_of(b_, out_, part.matrix) * depth * columns +
                        part.column * (turned ? depth : 1),
                .depth_stride = to_size(turned ? 1 : columns),
                .column_stride = to_size(turned ? depth : 1),
                .flip = grids.b_flip,
                .panel = panel,
                .group = to_size(table_.group),
                .width = to_size(width),
                .columns = to_size(std::min(width, columns - part.column)),
                .end = to_size(depth)});
    if (!paired_) return;
    table_.widen(panel, grids.b_zeros, to_size(width / table_.lanes), to_size(layout_.depth()),
                 wide_panel_.in(context.scratch, part.worker));
  }

  void multiply(const RunContext& context, const Grids& grids, const Part& part) const {
    static constexpr uint32_t kNoStarts[kMostColumns] = {};
    static constexpr float kNoOffsets[kMostColumns] = {};
    const int64_t width = layout_.panel_width(part.column);
    const int64_t index = width / table_.lanes - 1;
    const Tile* tile = paired_ ? &table_.paired[index] : table_.tiles[index];
    while (!paired_ && tile->rows > to_size(part.rows)) ++tile;
    uint32_t* const sums = sums_.in(context.scratch, part.worker);
    const uint32_t* const terms = terms_.in(context.scratch, part.worker);
    TileArgs args{.windows = windows(context, part),
                  .weights = panel_.in(context.scratch, part.worker),
                  .zeros = grids.b_zeros,
                  .starts = kNoStarts,
                  .terms = grids.term_factor != 0 ? terms : nullptr,
                  .out = static_cast<uint8_t*>(static_cast<void*>(sums)),
                  .out_stride = to_size(width) * sizeof(uint32_t),
                  .tiles = 1};
    if (paired_) args.weights = wide_panel_.in(context.scratch, part.worker);
    args.ahead = std::bit_cast<uintptr_t>(args.weights);
    tile->kernel(args);
    uint32_t starts[kMostColumns];
    for (int64_t c = 0; c < width; ++c) starts[c] = -sums[c];
    args.starts = starts;

    for (int64_t done = 0; done < part.rows; done += kWaitingPixels) {
      const int64_t rows = std::min(part.rows - done, kWaitingPixels);
      args.windows.pixels = pixels_.data() + kMostTileRows + done;
      if (args.terms != nullptr) args.terms = terms + kMostTileRows + done;
      args.tiles = to_size(ceil_div(rows, static_cast<int64_t>(tile->rows)));
      tile->kernel(args);
      const int64_t row = part.matrix * blocks_.items + part.row + done;
      table_.finish({.sums = sums,
                     .sums_stride = to_size(width),
                     .pixels = to_size(rows),
                     .columns = to_size(std::min(width, layout_.outputs - part.column)),
                     .multipliers = grids.multipliers,
                     .offsets = kNoOffsets,
                     .ending = product_.ending,
                     .out = context.output<std::byte>() +
                            (row * layout_.outputs + part.column) * product_.ending.bytes(),
                     .out_stride = to_size(layout_.outputs)});
    }
  }

  const TwoTensors& product_;
  const Table& table_;
  Dims a_;
  Dims b_;
  Dims out_;
  PanelLayout layout_;
  Split blocks_;  // Over the rows of a matrix.
  Split split_;   // Over [matrix][block][panel].
  bool paired_ = false;
  std::vector<size_t> pixels_;
  ScratchLayout scratch_;
  ScratchSlot<std::byte> strip_;
  ScratchSlot<uint32_t> terms_;
  ScratchSlot<int8_t> panel_;
  ScratchSlot<int16_t> wide_panel_;
  ScratchSlot<uint32_t> sums_;
};

class TwoTensorsKernel final : public Kernel {
 public:
  explicit TwoTensorsKernel(const TwoTensors& product) : product_(product) {}

  std::string name() const override { return str("int8 matmul ", product_.table.name); }
  std::optional<DType> arithmetic() const override { return product_.a_dtype; }
  bool holds(size_t operand) const override { return operand > product_.b.scale_operand + 1; }
  std::unique_ptr<Step> bind(const BindContext& context) const override {
    if (const int64_t depth = context.inputs[0].back(); depth > product_.most_depth) {
      fail(Code::kUnsupported, "a sum of ", depth,
           " products of bytes may not fit 32 bits; keep it to ", product_.most_depth,
           ", or export the model with that size fixed");
    }
    return std::make_unique<TwoTensorsStep>(product_, context);
  }

 private:
  TwoTensors product_;
};

}  // namespace

KernelPtr compile_two_tensors(const Table& table, const QuantizedNode& node,
                              const Request& request) {
  const std::optional<Grid>& result = node.result.grid;
  return std::make_unique<TwoTensorsKernel>(TwoTensors{
      table, std::get<op::MatMul>(node.inner).transpose_b, node.operands[0], node.operands[1],
      request.operand(0).dtype, request.operand(1).dtype, result ? result->scale : 1,
      ending_for(result, node.activation), most_depth(request.graph, node)});
}

}  // namespace twite::cpu::int8_product
