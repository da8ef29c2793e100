#include "backends/vulkan/products/panels.h"

#include <algorithm>
#include <cstring>

#include "backends/vulkan/products/tiling.h"

namespace twite::vulkan {

extern const Shader kPackPanelsShader;

namespace {

// Rows of a matrix are read at least this many columns at a time, since each read is a system call.
constexpr int64_t kColumnsRead = 256;

std::vector<float> floats_of(const ConstantPtr& constant) {
  std::vector<float> floats(checked_cast<size_t>(constant->count()));
  cast_constant(constant, DType::kF32)->read(0, constant->count(), floats.data());
  return floats;
}

// How many steps share a scale, or 0 if the shaders cannot follow these scales.
int64_t steps_of_block(const Graph& graph, const Matrices& matrices,
                       const ConstantWeights& source) {
  const Coded& weights = source.weights;
  const Dims& entries = graph[weights.scale].constant->shape();
  if (element_count(entries, source.tap_axis, entries.size()) != 1) return 0;
  if (entries[source.depth_axis] == 1) return matrices.steps();
  // The first axis of a transposed convolution's weights runs on through all its groups.
  const bool is_cut = matrices.count > 1 && !matrices.columns_first;
  const bool is_in_steps = weights.axis == source.depth_axis && weights.block % 4 == 0;
  return is_in_steps && !is_cut ? std::min(weights.block / 4, matrices.steps()) : 0;
}

// Writes panels, a few at a time.
class PanelWriter {
 public:
  PanelWriter(const Graph& graph, const Panels& panels, const ConstantWeights& source)
      : graph_(graph), panels_(panels), source_(source) {
    const ConstantPtr& stored = graph[source.weights.value].constant;
    weights_ =
        cast_constant(panels.bits == 0 ? real_values(graph, source.weights) : stored, DType::kF32);
    if (panels.bits != 0 && is_signed(stored->dtype())) lift_ = 1 << (panels.bits - 1);
  }

  // `target` is floats for reals, and otherwise words.
  void write(int64_t first, int64_t count, void* target) {
    if (!is_loaded_) load();
    const int64_t per_matrix = panels_.per_matrix();
    const int64_t size = panels_.size();
    auto* next = static_cast<uint32_t*>(target);
    for (int64_t panel = first / size, end = (first + count) / size; panel < end;) {
      const int64_t run = std::min(end - panel, per_matrix - panel % per_matrix);
      write_run(panel / per_matrix, panel % per_matrix * panels_.width(), run, next);
      panel += run;
      next += run * size;
    }
  }

 private:
  void load() {
    is_loaded_ = true;
    if (source_.bias.value != kNoValue) bias_ = floats_of(real_values(graph_, source_.bias));
    if (panels_.bits == 0) return;
    scales_ = floats_of(graph_[source_.weights.scale].constant);
    zeros_ = floats_of(graph_[source_.weights.zero_point].constant);
  }

  // The place among the scales of the one that serves this weight.
  size_t entry_of(int64_t element) const {
    const Dims& shape = weights_->shape();
    const Dims& entries = graph_[source_.weights.scale].constant->shape();
    int64_t entry = 0;
    int64_t stride = 1;
    for (int axis = shape.size() - 1; axis >= 0; element /= shape[axis--]) {
      if (entries[axis] == 1) continue;
      const int64_t block = axis == source_.weights.axis ? source_.weights.block : 1;
      entry += element % shape[axis] / block * stride;
      stride *= entries[axis];
    }
    return static_cast<size_t>(entry);
  }

  static void store(uint32_t* target, float value) { std::memcpy(target, &value, sizeof(value)); }

  uint32_t code(float integer) const {
    return static_cast<uint32_t>(static_cast<int>(integer) + lift_);
  }

  void write_run(int64_t matrix, int64_t first_column, int64_t count, uint32_t* target) {
    const Matrices& all = panels_.matrices;
    const int64_t width = panels_.width();
    const int64_t columns = std::min(count * width, all.columns - first_column);
    const int64_t length = all.depth * all.taps;
    const int64_t column_stride = all.columns_first ? length : all.taps;
    const int64_t depth_stride = all.columns_first ? all.taps : all.columns * all.taps;
    const int64_t first = matrix * all.columns * length + first_column * column_stride;

    const int64_t reads = all.columns_first || columns == all.columns ? 1 : all.depth;
    const int64_t each = columns * length / reads;
    piece_.resize(checked_cast<size_t>(columns * length));
    for (int64_t i = 0; i < reads; ++i) {
      weights_->read(first + i * depth_stride, each, piece_.data() + i * each);
    }

    const int64_t piece_stride = all.columns_first ? all.taps : columns * all.taps;
    for (int64_t column = 0; column < columns; ++column) {
      uint32_t* panel = target + column / width * panels_.size();
      const int64_t own = column % width;
      if (!bias_.empty()) {
        const int64_t channel = (all.bias_each ? matrix * all.columns : 0) + first_column + column;
        store(panel + own, bias_[static_cast<size_t>(channel)] * source_.bias_factor);
      }
      for (int64_t block = 0; panels_.bits != 0 && block < panels_.blocks(); ++block) {
        const size_t entry = entry_of(first + column * column_stride +
                                      4 * block * panels_.block_steps * depth_stride);
        const int64_t place = block * width + own;
        store(panel + width + place, scales_[entry] * source_.weight_factor);
        panel[panels_.zeros_start() + place / 4] |= code(zeros_[entry]) << (place % 4 * 8);
      }
      write_column(piece_.data() + column * column_stride, piece_stride, own,
                   panel + panels_.weights_start());
    }
  }

  void write_column(const float* column, int64_t stride, int64_t own, uint32_t* target) const {
    const Matrices& all = panels_.matrices;
    const int64_t width = panels_.width();
    const int64_t bits = panels_.bits;
    for (int64_t tap = 0; tap < all.taps; ++tap) {
      int64_t line = 4 * tap * all.steps();
      for (int64_t k = 0; k < all.depth; ++k, ++line) {
        const float weight = column[k * stride + tap];
        if (bits == 0) {
          store(target + line * width + own, weight * source_.weight_factor);
        } else {
          const int64_t bit = (((line >> 2) * width + own) * 4 + (line & 3)) * bits;
          target[bit >> 5] |= code(weight) << (bit & 31);
        }
      }
    }
  }

  const Graph& graph_;
  const Panels& panels_;
  const ConstantWeights& source_;
  ConstantPtr weights_;
  int lift_ = 0;
  bool is_loaded_ = false;
  std::vector<float> bias_;
  std::vector<float> scales_;
  std::vector<float> zeros_;
  std::vector<float> piece_;
};

}  // namespace

int64_t Panels::weights_start() const {
  return bits == 0 ? width() : zeros_start() + round_up(quads * blocks(), 4);
}

int64_t Panels::size() const {
  const int64_t weights = checked_mul(checked_mul(matrices.steps(), matrices.taps), 4 * width());
  return weights_start() + (bits == 0 ? weights : round_up(weights / (32 / bits), 4));
}

Panels pack_panels(Packer& packer, const Matrices& matrices, const ConstantWeights& source) {
  Panels panels{matrices, panel_quads(packer.traits, matrices.columns)};
  Packer::Form form{{1}};
  if (source.bias.value != kNoValue) form.operands.push_back(2);
  for (const Coded* coded : {&source.weights, &source.bias}) {
    for (size_t i = 0; coded->is_quantized() && i < 2; ++i) {
      form.operands.push_back(coded->scale_operand + i);
    }
  }
  if (source.weights.is_quantized()) {
    panels.block_steps = steps_of_block(packer.graph, matrices, source);
    if (panels.block_steps != 0) {
      panels.bits = dtype_bits(packer.graph.type(source.weights.value).dtype);
    }
  }
  form.key = {matrices.count,
              matrices.columns,
              matrices.taps,
              matrices.columns_first,
              matrices.bias_each,
              source.weights.axis,
              source.weights.block,
              source.bias.block,
              Word(source.weight_factor).bits,
              Word(source.bias_factor).bits};
  form.count = checked_mul(matrices.count * panels.per_matrix(), panels.size());
  form.grain = panels.size() * (matrices.columns_first ? 1 : kColumnsRead / panels.width());

  PanelWriter writer(packer.graph, panels, source);
  const auto fill = [&](int64_t first, auto piece) {
    writer.write(first, std::ssize(piece), piece.data());
  };
  panels.slot = panels.bits == 0 ? packer.reals(form, fill) : packer.words(form, fill);
  return panels;
}

Panels pack_panels(Recorder& recorder, const Matrices& matrices, const ComputedWeights& source) {
  Panels panels{matrices, panel_quads(recorder.traits(), matrices.columns)};
  const int64_t per_matrix = panels.per_matrix();
  const int64_t lines = panels.size() / panels.width();
  panels.slot = recorder.scratch(
      DType::kF32, checked_mul(checked_mul(matrices.count, per_matrix), panels.size()));
  recorder.emit(Dispatch(kPackPanelsShader)
                    .write(panels.slot)
                    .read(source.weights)
                    .read(source.bias)
                    .push({panels.quads, per_matrix, lines, matrices.columns, matrices.depth,
                           source.inners, source.outer_stride, source.inner_stride,
                           source.column_stride, source.depth_stride, source.bias.count,
                           matrices.bias_each ? matrices.columns : 0, source.factor})
                    .workgroup(8, 8)
                    .threads(per_matrix * panels.quads, lines, matrices.count));
  return panels;
}

}  // namespace twite::vulkan
