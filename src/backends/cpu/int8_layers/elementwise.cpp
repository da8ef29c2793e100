// Map, Binary and Chain on bytes. With one operand that varies, any of them is a table. Sums,
// products and PReLU of two have kernels. The rest run in float32, a block at a time.
#include <cstring>

#include "backends/cpu/broadcast_rows.h"
#include "backends/cpu/functions.h"
#include "backends/cpu/int8_layers/layer.h"

namespace twite::cpu {
namespace {

// These are correctly rounded, and so the same in every tier's float kernels.
bool is_exact(UnaryFn fn) {
  return fn == UnaryFn::kAbs || fn == UnaryFn::kNeg || fn == UnaryFn::kSqrt ||
         fn == UnaryFn::kClamp || fn == UnaryFn::kLeakyRelu;
}
bool is_exact(BinaryFn fn) {
  return fn == BinaryFn::kAdd || fn == BinaryFn::kSub || fn == BinaryFn::kMul ||
         fn == BinaryFn::kDiv || fn == BinaryFn::kMin || fn == BinaryFn::kMax ||
         fn == BinaryFn::kPrelu;
}

using ByteOperands = std::array<const uint8_t*, op::Chain::kMaxOperands>;

// The node's decomposition, on runs of at most kRun elements.
class FloatProgram {
 public:
  static constexpr int64_t kRun = 256;

  FloatProgram(const QuantizedNode& node, const Request& request)
      : kernels_(request.kernels),
        layers_(int8_layer_kernels(request.isa)),
        result_(coding_of(*node.result.grid)) {
    if (const auto* chain = std::get_if<op::Chain>(&node.inner)) {
      links_ = chain->links;
    } else if (const auto* map = std::get_if<op::Map>(&node.inner)) {
      links_ = {{map->unary, 0}};
    } else {
      links_ = {{std::get<op::Binary>(node.inner).fn, 0, 1}};
    }
    if (!node.activation.is_identity()) {
      links_.push_back(
          {node.activation, static_cast<int>(node.operands.size() + links_.size()) - 1});
    }
    for (const Coded& operand : node.operands) {
      const ConstantPtr& constant = request.graph[operand.value].constant;
      Source& source = sources_.emplace_back();
      if (operand.grid) source.coding = coding_of(*operand.grid);
      if (constant && constant->count() == 1) {
        source.constant = real_values(request.graph, operand)->load().as<float>()[0];
      }
    }
  }

  bool varies(size_t operand) const { return !sources_[operand].constant; }
  int64_t registers() const { return std::ssize(sources_) + std::ssize(links_); }

  void run(const ByteOperands& operands, uint8_t* out, size_t count, float* memory) const {
    const auto at = [&](int index) { return memory + index * kRun; };
    int next = 0;
    for (const Source& source : sources_) {
      if (source.constant) {
        std::fill_n(at(next), count, *source.constant);
      } else {
        layers_.dequantize[0][0](
            {.in = {operands[to_size(next)]}, .out = at(next), .count = count, .a = source.coding});
      }
      ++next;
    }
    for (const op::Chain::Link& link : links_)
      run_link(link, at(link.a), at(link.b), at(next++), count);
    layers_.quantize[0][0]({.in = {at(next - 1)}, .out = out, .count = count, .a = result_});
  }

 private:
  struct Source {
    Coding coding;
    std::optional<float> constant;
  };

  void run_link(const op::Chain::Link& link, const float* a, const float* b, float* y,
                size_t count) const {
    static constexpr Kernels kScalarDefinitions{};
    if (const auto* unary = std::get_if<Unary>(&link.fn)) {
      apply(is_exact(unary->fn) ? kernels_ : kScalarDefinitions, *unary, a, y, count);
    } else {
      const BinaryFn fn = std::get<BinaryFn>(link.fn);
      apply(is_exact(fn) ? kernels_ : kScalarDefinitions, fn, a, b, y, count);
    }
  }

  const Kernels& kernels_;
  const Int8LayerKernels& layers_;
  Coding result_;
  std::vector<Source> sources_;
  std::vector<op::Chain::Link> links_;
};

struct Tabled {
  ByteMap map;
  size_t operand;
};

class TableStep final : public Step {
 public:
  TableStep(const Tabled& tabled, const BindContext& context)
      : tabled_(tabled),
        count_(element_count(context.outputs[0])),
        pitch_(context.pitch),
        piece_(pitch_ != 0 ? context.outputs[0].back() : Int8LayerKernels::kMostWidth),
        split_(split_work(ceil_div(count_, piece_), piece_ / 2, context.threads)) {}

  void run(const RunContext& context) const override {
    split_.run(context.team, [&](int64_t begin, int64_t end, int /*worker*/) {
      const uint8_t* const x = context.input<uint8_t>(tabled_.operand) + begin * piece_;
      auto* const y = context.output<uint8_t>();
      if (pitch_ != 0) {
        tabled_.map.apply_to_rows(x, y + begin * pitch_, end - begin, piece_, pitch_);
      } else {
        tabled_.map.apply(x, y + begin * piece_, std::min(end * piece_, count_) - begin * piece_);
      }
    });
  }

 private:
  const Tabled& tabled_;
  int64_t count_;
  int64_t pitch_;
  int64_t piece_;  // Tasks take whole ones.
  Split split_;
};

// The operand that all those which vary are, if there is one.
std::optional<size_t> lone_operand(const QuantizedNode& node, const FloatProgram& program) {
  std::optional<size_t> lone;
  for (size_t i = 0; i < node.operands.size(); ++i) {
    if (!program.varies(i)) continue;
    if (lone && node.operands[*lone].value != node.operands[i].value) return std::nullopt;
    lone = i;
  }
  return lone;
}

ByteMap::Table tabulated(const FloatProgram& program) {
  ByteMap::Table table;
  for (size_t i = 0; i < table.size(); ++i) table[i] = static_cast<uint8_t>(i);
  ByteOperands operands;
  operands.fill(table.data());
  std::vector<float> memory(to_size(program.registers() * FloatProgram::kRun));
  program.run(operands, table.data(), table.size(), memory.data());
  return table;
}

struct Combining {
  FloatProgram program;
  size_t operands;
  const RunKernel* kernel = nullptr;  // Without one, the program runs.
  RunArgs args;
};

void choose_kernel(const QuantizedNode& node, const Int8LayerKernels& kernels,
                   Combining& combining) {
  const auto* binary = std::get_if<op::Binary>(&node.inner);
  if (binary == nullptr || !node.operands[0].grid || !node.operands[1].grid) return;
  const ByteResult result(*node.result.grid, node.activation);
  Coding a = coding_of(*node.operands[0].grid);
  Coding b = coding_of(*node.operands[1].grid);
  const bool sums = binary->fn == BinaryFn::kAdd || binary->fn == BinaryFn::kSub;
  const double first = static_cast<double>(a.scale) / result.grid.scale;
  const double second = sums ? static_cast<double>(b.scale) / result.grid.scale : first * b.scale;
  if (std::max(first, second) > kMostScaleRatio) return;
  a.scale = static_cast<float>(first);
  b.scale = static_cast<float>(binary->fn == BinaryFn::kSub ? -second : second);
  if (sums) combining.kernel = &kernels.add;
  if (binary->fn == BinaryFn::kMul) combining.kernel = &kernels.multiply;
  if (binary->fn == BinaryFn::kPrelu) combining.kernel = &kernels.prelu;
  combining.args = {.a = a, .b = b, .offset = result.offset(), .range = result.range()};
}

// Works in blocks of the result's two innermost axes. An operand that is broadcast within a block
// is written out once, for all the blocks that share it.
class CombineStep final : public Step {
 public:
  CombineStep(const Combining& combining, const BindContext& context)
      : combining_(combining),
        axes_(broadcast_axes({context.inputs.first(combining.operands), context.outputs}, true)),
        columns_(std::min(axes_[0].size, kBlock)),
        rows_(std::min(axes_[1].size, kBlock / columns_)),
        across_(ceil_div(axes_[0].size, columns_)),
        down_(ceil_div(axes_[1].size, rows_)) {
    int64_t blocks = across_ * down_;
    for (size_t i = 2; i < axes_.size(); ++i) blocks *= axes_[i].size;
    const int64_t registers = combining.kernel != nullptr ? 0 : combining.program.registers();
    split_ = split_work(blocks, rows_ * columns_ * (registers + 1) / 2, context.threads);
    rooms_ = scratch_.add<uint8_t>(static_cast<int64_t>(combining.operands) * rows_ * columns_,
                                   context.threads);
    registers_ = scratch_.add<float>(registers * FloatProgram::kRun, context.threads);
  }

  ScratchSize scratch_size() const override { return scratch_.size(); }

  void run(const RunContext& context) const override {
    split_.run(context.team, [&](int64_t begin, int64_t end, int worker) {
      ByteOperands written{};
      for (int64_t block = begin; block < end; ++block) run_block(context, block, worker, written);
    });
  }

 private:
  static constexpr int64_t kBlock = 4096;

  // `written` tells what each operand's room was last filled from.
  void run_block(const RunContext& context, int64_t block, int worker,
                 ByteOperands& written) const {
    const int64_t column = block % across_ * columns_;
    const int64_t row = block / across_ % down_ * rows_;
    const int64_t plane = block / across_ / down_;
    const int64_t columns = std::min(columns_, axes_[0].size - column);
    const int64_t rows = std::min(rows_, axes_[1].size - row);
    ByteOperands operands{};
    for (size_t j = 0; j < combining_.operands; ++j) {
      if (combining_.kernel == nullptr && !combining_.program.varies(j)) continue;
      const uint8_t* from =
          context.input<uint8_t>(j) + column * axes_[0].strides[j] + row * axes_[1].strides[j];
      int64_t rest = plane;
      for (size_t i = 2; i < axes_.size(); rest /= axes_[i++].size) {
        from += rest % axes_[i].size * axes_[i].strides[j];
      }
      operands[j] = from;
      if (axes_[0].strides[j] != 0 && (rows_ == 1 || axes_[1].strides[j] != 0)) continue;
      uint8_t* room = rooms_.in(context.scratch, worker) + to_size(rows_ * columns_) * j;
      if (std::exchange(written[j], from) != from) {
        write_out(j, from, axes_[1].strides[j] == 0 ? rows_ : rows, room);
      }
      operands[j] = room;
    }
    combine(operands,
            context.output<uint8_t>() + (plane * axes_[1].size + row) * axes_[0].size + column,
            rows * columns, registers_.in(context.scratch, worker));
  }

  void write_out(size_t operand, const uint8_t* from, int64_t rows, uint8_t* room) const {
    const size_t row = to_size(columns_);
    if (axes_[0].strides[operand] == 0) {
      for (int64_t i = 0; i < rows; ++i) {
        std::memset(room + i * columns_, from[i * axes_[1].strides[operand]], row);
      }
      return;
    }
    std::memcpy(room, from, row);
    for (size_t done = row, all = row * to_size(rows); done < all; done *= 2) {
      std::memcpy(room + done, room, std::min(done, all - done));
    }
  }

  void combine(ByteOperands operands, uint8_t* out, int64_t count, float* registers) const {
    if (combining_.kernel != nullptr) {
      RunArgs args = combining_.args;
      args.in[0] = operands[0];
      args.in[1] = operands[1];
      args.out = out;
      args.count = to_size(count);
      (*combining_.kernel)(args);
      return;
    }
    for (int64_t done = 0; done < count; done += FloatProgram::kRun) {
      const int64_t length = std::min(count - done, FloatProgram::kRun);
      combining_.program.run(operands, out + done, to_size(length), registers);
      for (const uint8_t*& operand : operands) operand += operand != nullptr ? length : 0;
    }
  }

  const Combining& combining_;
  std::vector<BroadcastAxis> axes_;
  int64_t columns_;  // These two are of a block,
  int64_t rows_;
  int64_t across_;  // and these count blocks.
  int64_t down_;
  Split split_;
  ScratchLayout scratch_;
  ScratchSlot<uint8_t> rooms_;
  ScratchSlot<float> registers_;
};

}  // namespace

KernelPtr compile_int8_elementwise(const QuantizedNode& node, const Request& request) {
  const Int8LayerKernels& kernels = int8_layer_kernels(request.isa);
  const DType dtype = node.result.grid->dtype;
  const size_t operands = node.operands.size();
  Combining combining{{node, request}, operands};
  if (const std::optional<size_t> lone = lone_operand(node, combining.program)) {
    const Shape& shape = request.graph.type(node.result.value).shape;
    const bool long_rows =
        !shape.empty() && shape.back().constant().value_or(0) >= Int8LayerKernels::kMostWidth;
    return make_int8_kernel<TableStep>(str("int8 table ", kernels.tier), dtype, operands,
                                       Tabled{{kernels, tabulated(combining.program)}, *lone},
                                       long_rows);
  }
  choose_kernel(node, kernels, combining);
  const bool direct = combining.kernel != nullptr;
  return make_int8_kernel<CombineStep>(
      str(direct ? "int8 elementwise " : "int8 through float32 ", kernels.tier),
      direct ? dtype : DType::kF32, operands, std::move(combining));
}

}  // namespace twite::cpu
