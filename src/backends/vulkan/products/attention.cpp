// Attention is two tiled products with a softmax between them. The scores of only so many queries
// exist at a time, so its memory is linear in the length.
#include <algorithm>
#include <limits>

#include "backends/strides.h"
#include "backends/vulkan/operators/launch.h"
#include "backends/vulkan/products/product.h"

namespace twite::vulkan {

extern const Shader kAttentionWeightsShader;

namespace {

constexpr int64_t kMaxScores = int64_t{1} << 22;

// A tensor's sizes and strides as [batch, heads, positions, depth], however it is stored.
struct Heads {
  Heads(const Operand& operand, const Dims& order)
      : slot(operand.slot),
        shape(permuted(operand.shape, order)),
        strides(permuted(dense_strides(operand.shape), order)) {}

  Strided from(int64_t position) const {
    return {slot, position * strides[2], strides[2], strides[0], strides[1]};
  }

  Slot slot;
  Dims shape;
  Dims strides;
};

// The matrices whose columns lie along that axis, and whose depth lies along the other of 2 and 3.
Panels panels_of(Recorder& recorder, const Heads& heads, int axis, float factor) {
  const Dims& strides = heads.strides;
  return pack_panels(recorder,
                     {heads.shape[0] * heads.shape[1], heads.shape[axis], heads.shape[5 - axis]},
                     {heads.slot,
                      {},
                      heads.shape[1],
                      strides[0],
                      strides[1],
                      strides[axis],
                      strides[5 - axis],
                      factor});
}

}  // namespace

void record_attention(Recorder& recorder) {
  using enum op::Attention::Role;
  const auto& op = recorder.op<op::Attention>();
  const Heads query(recorder.input(kQuery), op.order(kQuery));
  const Heads key(recorder.input(kKey), op.order(kKey));
  const Heads value(recorder.input(kValue), op.order(kValue));
  const Heads result(recorder.output(), op.order(kResult));
  const int64_t heads = query.shape[1];
  const int64_t all_heads = query.shape[0] * heads;
  const int64_t queries = query.shape[2];
  const int64_t keys = key.shape[2];
  const int64_t padded = round_up(keys, 4);

  Operand mask{.shape = {1, 1, 1, 1}};
  const bool is_masked = recorder.node().inputs.size() > 3;
  if (is_masked) mask = recorder.input(3);
  const Dims mask_strides = broadcast_strides(mask.shape);

  Product scoring{.outers = query.shape[0],
                  .inners = heads,
                  .w_outer = key.shape[1],
                  .w_share = heads / key.shape[1]};
  Product mixing = scoring;
  scoring.panels = panels_of(recorder, key, 2, op.scale);
  mixing.panels = panels_of(recorder, value, 3, 1);
  // Panels are padded with zeros, so both products can work in whole quads.
  scoring.panels.matrices.columns = padded;
  mixing.panels.matrices.depth = padded;

  const int64_t for_query = checked_mul(all_heads, padded);
  const int64_t most = std::clamp<int64_t>(kMaxScores / (for_query + 1), 1, queries);
  const Slot scores = recorder.scratch(DType::kF32, for_query * most);
  // A barrier costs a software device more than it saves.
  const int lanes = recorder.traits().software ? 1 : 16;
  for (int64_t first = 0; first < queries; first += most) {
    const int64_t rows = std::min(most, queries - first);
    scoring.rows = mixing.rows = rows;
    scoring.x = query.from(first);
    scoring.y = mixing.x = {scores, 0, padded, heads * rows * padded, rows * padded};
    mixing.y = result.from(first);
    const int64_t seen =
        op.causal ? std::clamp(recorder.evaluate(*op.causal), -queries, keys) + first + 1 : keys;
    if (keys > 0) {
      emit_product(recorder, scoring);
      recorder.emit(
          Dispatch(kAttentionWeightsShader)
              .write(scores)
              .read(mask.slot)
              .constants({is_masked, op.softcap > 0, lanes})
              .push({all_heads * rows, heads, rows, keys, seen, first * mask_strides[2],
                     mask_strides[0], mask_strides[1], mask_strides[2], mask_strides[3], op.softcap,
                     op.zero_masked_rows ? 0 : std::numeric_limits<float>::quiet_NaN()})
              .threads(lanes * all_heads * rows)
              .cost(32 * padded / lanes));
    }
    emit_product(recorder, mixing);
  }
  round_result(recorder);
}

}  // namespace twite::vulkan
