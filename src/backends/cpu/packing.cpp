#include "backends/cpu/packing.h"

#include <array>
#include <cstring>
#include <numeric>

#include "backends/cpu/transpose.h"
#include "backends/cpu/work.h"

namespace twite::cpu {
namespace {

// The steps of one chunk, over all taps. Fewer would pass over the output too often, and more would
// push the pixels out of the level 2 cache.
constexpr int64_t kChunkSteps = 1024;
// A chunk is whole cache lines of each pixel.
constexpr int64_t kChunkMultiple = 16;
// How much of a constant is read at once: enough to pay for the system call, and still in cache.
constexpr int64_t kPieceFloats = int64_t{1} << 15;
constexpr int64_t kLineFloats = 16;

// The time of one step of a tile, in units of one multiply-add of a vector. A core starts two of
// those or two loads in a cycle, and needs eight sums to hide their latency.
double step_cost(int64_t pixels, int64_t vectors) {
  constexpr double kLoadShare = 0.1;
  const auto loads = static_cast<double>(pixels + vectors);
  return std::max({static_cast<double>(pixels * vectors), loads, 8.0}) + kLoadShare * loads;
}

int64_t choose_panel_vectors(const Kernels& kernels, int64_t vectors) {
  int64_t best = 1;
  double best_cost = 0;
  for (int64_t width = 1; width <= std::min<int64_t>(kMaxDotVectors, vectors); ++width) {
    const int64_t pixels = kernels.dot_pixels[width - 1];
    if (pixels == 0) break;
    const int64_t rest = vectors % width;
    const int64_t panels = vectors / width;
    double cost =
        static_cast<double>(panels) * step_cost(pixels, width) / static_cast<double>(pixels);
    if (rest > 0) {
      const int64_t taller = kernels.dot_pixels[rest - 1];
      cost += step_cost(taller, rest) / static_cast<double>(taller);
    }
    // Panels that split cache lines must win by a margin.
    if (width == 3 && vectors > 3) cost *= 1.02;
    if (width == 1 || cost < best_cost) {
      best = width;
      best_cost = cost;
    }
  }
  return best;
}

// Some whole rows of the unpacked weights of one group.
struct Piece {
  int64_t group;
  int64_t first_row;
  int64_t rows;
};

class Packer {
 public:
  Packer(const Packing& packing, const WeightOrder& order)
      : packing_(packing),
        order_(order),
        group_rows_(order.by_input ? packing.inputs : packing.outputs),
        row_floats_((order.by_input ? packing.outputs : packing.inputs) * order.stored_taps),
        takes_all_taps_(std::ssize(order.taps) == order.stored_taps &&
                        std::ranges::is_sorted(order.taps)) {
    const int64_t multiple = order.by_input ? 1 : packing.panel;
    const int64_t rows = kPieceFloats / std::max<int64_t>(row_floats_, 1);
    piece_rows_ = std::max(multiple, rows - rows % multiple);
    // Long rows fill a panel one cache line of each step at a time.
    if (rows < multiple && multiple % kLineFloats == 0) piece_rows_ = kLineFloats;
  }

  int64_t pieces() const { return packing_.groups * ceil_div(group_rows_, piece_rows_); }
  int64_t piece_floats() const { return std::min(piece_rows_, group_rows_) * row_floats_; }
  int64_t first_float(const Piece& piece) const {
    return (piece.group * group_rows_ + piece.first_row) * row_floats_;
  }
  int64_t floats(const Piece& piece) const { return piece.rows * row_floats_; }

  Piece piece(int64_t index) const {
    const int64_t each = ceil_div(group_rows_, piece_rows_);
    const int64_t first_row = index % each * piece_rows_;
    return {index / each, first_row, std::min(piece_rows_, group_rows_ - first_row)};
  }

  void pack(const Piece& piece, const float* source, float* packed) const {
    const bool by_input = order_.by_input;
    const int64_t end_row = piece.first_row + piece.rows;
    const int64_t first_input = by_input ? piece.first_row : 0;
    const int64_t first_output = by_input ? 0 : piece.first_row;
    const int64_t end_input = by_input ? end_row : packing_.inputs;
    const int64_t end_output = by_input ? packing_.outputs : end_row;
    const int64_t input_stride = by_input ? row_floats_ : order_.stored_taps;
    const int64_t output_stride = by_input ? order_.stored_taps : row_floats_;

    for (int64_t input = first_input; input < end_input;) {
      const int64_t chunk = input - input % packing_.chunk;
      const int64_t depth = packing_.chunk_depth(chunk);
      const int64_t inputs = std::min(end_input, chunk + depth) - input;
      for (int64_t output = first_output; output < end_output;) {
        const int64_t panel = output - output % packing_.panel;
        const int64_t width = packing_.panel_width(panel);
        const int64_t outputs = std::min(panel + width, end_output) - output;
        const Block block{
            source + (input - first_input) * input_stride + (output - first_output) * output_stride,
            packed + packing_.offset(piece.group, chunk, panel) + (input - chunk) * width +
                (output - panel),
            inputs,
            outputs,
            width,
            depth * width};
        if (by_input || !takes_all_taps_) {
          copy_by_steps(block, input_stride, output_stride);
        } else {
          copy_transposed(block);
        }
        output += outputs;
        if (output == packing_.outputs) pad(block, panel + width - output);
      }
      input += inputs;
    }
  }

 private:
  // Some columns of a panel, for all taps. It is written as [tap][input][width].
  struct Block {
    const float* from;
    float* to;
    int64_t inputs;
    int64_t outputs;
    int64_t width;
    int64_t tap_stride;
  };

  // Zeros the columns after the block's.
  void pad(const Block& block, int64_t columns) const {
    for (int64_t tap = 0; columns > 0 && tap < std::ssize(order_.taps); ++tap) {
      float* to = block.to + tap * block.tap_stride + block.outputs;
      for (int64_t i = 0; i < block.inputs; ++i) std::fill_n(to + i * block.width, columns, 0.0F);
    }
  }

  void copy_by_steps(const Block& block, int64_t input_stride, int64_t output_stride) const {
    for (int64_t tap = 0; tap < std::ssize(order_.taps); ++tap) {
      for (int64_t i = 0; i < block.inputs; ++i) {
        const float* row = block.from + order_.taps[to_size(tap)] + i * input_stride;
        float* to = block.to + tap * block.tap_stride + i * block.width;
        if (output_stride == 1) {
          std::copy_n(row, block.outputs, to);
        } else {
          for (int64_t o = 0; o < block.outputs; ++o) to[o] = row[o * output_stride];
        }
      }
    }
  }

  // Turns rows of [input][tap] into columns in the level 1 cache, and then sorts the steps by tap.
  void copy_transposed(const Block& block) const {
    constexpr int64_t kSteps = 128;
    constexpr int64_t kRows = 8;  // More that are a page apart would not fit one set of the cache.
    const int64_t taps = order_.stored_taps;
    const int64_t steps = block.inputs * taps;
    std::array<float, kSteps * kLineFloats> turned;
    for (int64_t first = 0; first < steps; first += kSteps) {
      const int64_t count = std::min(kSteps, steps - first);
      for (int64_t output = 0; output < block.outputs; output += kLineFloats) {
        const int64_t columns = std::min(kLineFloats, block.outputs - output);
        for (int64_t row = 0; row < columns; row += kRows) {
          transpose_words(block.from + (output + row) * row_floats_ + first, row_floats_,
                          turned.data() + row, kLineFloats, std::min(kRows, columns - row), count);
        }
        int64_t tap = first % taps;
        float* input = block.to + first / taps * block.width + output;
        for (int64_t k = 0; k < count; ++k) {
          float* to = input + tap * block.tap_stride;
          if (columns == kLineFloats) {
            std::memcpy(to, turned.data() + k * kLineFloats, kLineFloats * sizeof(float));
          } else {
            std::copy_n(turned.data() + k * kLineFloats, columns, to);
          }
          if (++tap < taps) continue;
          tap = 0;
          input += block.width;
        }
      }
    }
  }

  const Packing& packing_;
  const WeightOrder& order_;
  int64_t group_rows_;
  int64_t row_floats_;
  bool takes_all_taps_;
  int64_t piece_rows_ = 1;
};

}  // namespace

int64_t Packing::floats() const { return element_count({groups, inputs, padded_outputs, taps}); }

Packing choose_packing(const Kernels& kernels, int64_t groups, int64_t outputs, int64_t inputs,
                       int64_t taps) {
  Packing packing{groups, outputs, inputs, taps, round_up(outputs, kernels.lanes)};
  packing.panel =
      kernels.lanes * choose_panel_vectors(kernels, packing.padded_outputs / kernels.lanes);
  const int64_t most = std::max(kChunkSteps / std::max<int64_t>(taps, 1), 2 * kChunkMultiple);
  const int64_t chunks = std::max<int64_t>(ceil_div(inputs, most), 1);
  packing.chunk = std::max(round_up(ceil_div(inputs, chunks), kChunkMultiple), kChunkMultiple);
  return packing;
}

WeightOrder all_taps(int64_t taps) {
  WeightOrder order{.stored_taps = taps, .taps = std::vector<int64_t>(to_size(taps))};
  std::iota(order.taps.begin(), order.taps.end(), 0);
  return order;
}

void pack(const Packing& packing, const WeightOrder& order, const float* weights, float* packed,
          Team& team) {
  if (packing.floats() == 0) return;
  const Packer packer(packing, order);
  const auto pack_some = [&](int64_t begin, int64_t end, int /*worker*/) {
    for (int64_t i = begin; i < end; ++i) {
      const Piece piece = packer.piece(i);
      packer.pack(piece, weights + packer.first_float(piece), packed);
    }
  };
  split_work(packer.pieces(), packer.piece_floats(), team.size()).run(team, pack_some);
}

void pack(const Packing& packing, const WeightOrder& order, const Constant& weights, float* packed,
          Team& team) {
  if (packing.floats() == 0) return;
  const Packer packer(packing, order);
  std::vector<Buffer> pieces(to_size(team.size()));
  team.parallel_for(packer.pieces(), [&](int64_t index, int worker) {
    Buffer& room = pieces[to_size(worker)];
    if (room.size() == 0) room = Buffer(byte_size(DType::kF32, packer.piece_floats()));
    const Piece piece = packer.piece(index);
    weights.read(packer.first_float(piece), packer.floats(piece), room.data());
    packer.pack(piece, room.as<float>(), packed);
  });
}

std::shared_ptr<const Buffer> pack_constant(const Packing& packing, const WeightOrder& order,
                                            const Constant& weights,
                                            const CompileContext& context) {
  std::vector<int64_t> form{packing.groups, packing.outputs, packing.padded_outputs, packing.inputs,
                            packing.panel,  packing.chunk,   order.by_input ? 1 : 0};
  form.insert(form.end(), order.taps.begin(), order.taps.end());
  const auto fill = [&](std::byte* packed) {
    pack(packing, order, weights, static_cast<float*>(static_cast<void*>(packed)), context.team);
  };
  return context.weights.get(weights, form, byte_size(DType::kF32, packing.floats()), fill);
}

}  // namespace twite::cpu
