// Float32 elementwise operators. Each is a chain, which runs block by block in the level 1 cache.
// An operand that is broadcast is first written out to the block's shape, once for all the blocks
// that share it, so that every kernel sees only plain runs, however few the channels.
#include <array>

#include "backends/cpu/broadcast_rows.h"
#include "backends/cpu/functions.h"
#include "backends/cpu/operators.h"
#include "backends/cpu/work.h"

namespace twite::cpu {
namespace {

constexpr int64_t kBlock = 512;
constexpr int kMaxOperands = op::Chain::kMaxOperands;
constexpr int kMaxRegisters = kMaxOperands + op::Chain::kMaxLinks;

struct Program {
  const Kernels& kernels;
  op::Chain chain;

  static bool takes_strips() { return true; }
};

// Fixed-length runs, which compilers vectorize even at -O2.
void fill_run(float* target, int64_t count, float value) {
  constexpr int kRun = 8;
  int64_t i = 0;
  for (; i + kRun <= count; i += kRun) {
    for (int j = 0; j < kRun; ++j) target[i + j] = value;
  }
  for (; i < count; ++i) target[i] = value;
}

class ChainStep final : public Step {
 public:
  ChainStep(const Program& program, const BindContext& context)
      : program_(program),
        operands_(static_cast<int>(context.inputs.size())),
        axes_(broadcast_axes(context, true)),
        block_columns_(std::min(axes_[0].size, kBlock)),
        block_rows_(std::min(axes_[1].size, kBlock / block_columns_)) {
    const auto links = static_cast<int64_t>(program.chain.links.size());
    int64_t blocks = ceil_div(axes_[0].size, block_columns_) * ceil_div(axes_[1].size, block_rows_);
    for (size_t i = 2; i < axes_.size(); ++i) blocks *= axes_[i].size;
    split_ = split_work(blocks, block_rows_ * block_columns_ * links, context.threads);
    block_ = block_rows_ * block_columns_;
    registers_ = scratch_.add<float>((operands_ + links - 1) * block_, context.threads);
  }

  ScratchSize scratch_size() const override { return scratch_.size(); }

  void run(const RunContext& context) const override {
    split_.run(context.team, [&](int64_t begin, int64_t end, int worker) {
      run_blocks(context, begin, end, registers_.in(context.scratch, worker));
    });
  }

 private:
  // What an operand's register was last filled from.
  struct Filled {
    const float* source = nullptr;
    int64_t count = 0;
  };

  void run_blocks(const RunContext& context, int64_t begin, int64_t end, float* memory) const {
    Dims index;  // Of the block's first element, along axes_.
    int64_t position = 0;
    int64_t dense = 1;
    int64_t rest = begin;
    for (size_t i = 0; i < axes_.size(); ++i) {
      const int64_t steps = ceil_div(axes_[i].size, step_along(i));
      index.push_back(rest % steps * step_along(i));
      rest /= steps;
      position += index.back() * dense;
      dense *= axes_[i].size;
    }

    std::array<Filled, kMaxOperands> filled;
    std::array<const float*, kMaxRegisters> registers{};
    for (int64_t block = begin; block < end; ++block) {
      const int64_t columns = std::min(block_columns_, axes_[0].size - index[0]);
      const int64_t rows = std::min(block_rows_, axes_[1].size - index[1]);
      for (int j = 0; j < operands_; ++j) {
        const float* source = context.input<float>(j);
        for (int i = 0; i < index.size(); ++i) source += index[i] * axes_[i].strides[j];
        registers[j] = as_run(j, source, rows, columns, memory + j * block_, filled[j]);
      }
      run_links(registers, memory, context.output<float>() + position, to_size(rows * columns));
      position += rows * columns;
      for (int i = 0; i < index.size(); ++i) {
        index[i] += step_along(i);
        if (index[i] < axes_[i].size) break;
        index[i] = 0;
      }
    }
  }

  int64_t step_along(size_t axis) const {
    return axis == 0 ? block_columns_ : axis == 1 ? block_rows_ : 1;
  }

  // The operand's part of the block, as one run.
  const float* as_run(int operand, const float* source, int64_t rows, int64_t columns, float* room,
                      Filled& filled) const {
    const bool along_columns = axes_[0].strides[operand] != 0 || axes_[0].size == 1;
    const int64_t row_stride = axes_[1].strides[operand];
    if (along_columns && (rows == 1 || row_stride != 0)) return source;
    if (filled.source == source && filled.count >= rows * columns) return room;
    filled = {source, rows * columns};
    for (int64_t row = 0; row < rows; ++row) {
      if (along_columns) {
        std::copy_n(source, columns, room + row * columns);
      } else {
        fill_run(room + row * columns, columns, source[row * row_stride]);
      }
    }
    return room;
  }

  void run_links(std::array<const float*, kMaxRegisters>& registers, float* memory, float* out,
                 size_t count) const {
    int next = operands_;
    for (const op::Chain::Link& link : program_.chain.links) {
      float* target = &link == &program_.chain.links.back() ? out : memory + next * block_;
      if (const auto* unary = std::get_if<Unary>(&link.fn)) {
        apply(program_.kernels, *unary, registers[link.a], target, count);
      } else {
        apply(program_.kernels, std::get<BinaryFn>(link.fn), registers[link.a], registers[link.b],
              target, count);
      }
      registers[next++] = target;
    }
  }

  const Program& program_;
  int operands_;
  std::vector<BroadcastAxis> axes_;
  int64_t block_columns_;
  int64_t block_rows_;
  int64_t block_ = 0;
  Split split_;
  ScratchLayout scratch_;
  ScratchSlot<float> registers_;
};

}  // namespace

KernelPtr compile(const op::Chain& op, const Request& request) {
  if (!request.on_float32() || request.graph.type(request.node.outputs[0]).dtype != DType::kF32) {
    return nullptr;
  }
  return make_kernel<ChainStep>(str("elementwise ", request.tier), Program{request.kernels, op});
}

KernelPtr compile(const op::Map& op, const Request& request) {
  return compile(op::Chain{{{op.unary, 0}}}, request);
}

KernelPtr compile(const op::Binary& op, const Request& request) {
  KernelPtr chain = compile(op::Chain{{{op.fn, 0, 1}}}, request);
  return chain ? std::move(chain) : compile_typed_loop(op, request);
}

}  // namespace twite::cpu
