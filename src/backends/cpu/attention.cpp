// Attention, for one panel of queries at a time, so that memory is linear in the sequence's length.
//
// The scores are computed transposed, a row for each key and a column for each query. The keys are
// then the product's pixels, and need no packing; the softmax runs down columns, with no sum across
// lanes; and its result is already the packed panel of the second product. A decoder's lone query
// would fill one lane, so it takes two matrix-vector products instead, as do one or two that are
// left after the last panel.
#include <limits>

#include "backends/cpu/operators.h"
#include "backends/cpu/product.h"
#include "backends/cpu/transpose.h"
#include "backends/strides.h"

namespace twite::cpu {
namespace {

constexpr float kHidden = -std::numeric_limits<float>::infinity();
// With more queries than this, the scores of a few hundred keys would outgrow the level 1 cache.
constexpr int kWidestPanel = 32;
// Fewer queries than this do not pay for transposing the values.
constexpr int64_t kLeastPanelQueries = 3;

using Attending = WithKernels<op::Attention>;

class AttentionStep final : public Step {
 public:
  AttentionStep(const Attending& attending, const BindContext& context)
      : kernels_(attending.kernels), op_(attending.op), has_mask_(context.inputs.size() > 3) {
    const auto stored = [&](size_t role) -> const Dims& {
      return role == op::Attention::kResult ? context.outputs[0] : context.inputs[role];
    };
    for (size_t role = 0; role < strides_.size(); ++role) {
      strides_[role] = permuted(broadcast_strides(stored(role)), op_.order(role));
    }
    if (has_mask_) mask_strides_ = broadcast_strides(context.inputs[3]);
    const Dims query = permuted(stored(op::Attention::kQuery), op_.order(op::Attention::kQuery));
    const Dims value = permuted(stored(op::Attention::kValue), op_.order(op::Attention::kValue));
    heads_ = query[1];
    queries_ = query[2];
    depth_ = query[3];
    group_ = heads_ / value[1];
    keys_ = value[2];
    value_depth_ = value[3];
    lead_ = op_.causal ? std::clamp(context.evaluate(*op_.causal), -queries_, keys_) : keys_;

    if (queries_ >= kLeastPanelQueries) panel_ = widest_panel();
    panels_ = ceil_div(queries_, panel_);
    const int threads = context.threads;
    const int64_t cost =
        checked_mul(keys_ + 1, (depth_ + value_depth_) * panel_ / kernels_.lanes + 1);
    split_ = split_work(query[0] * heads_ * panels_, cost, threads);
    scores_ = scratch_.add<float>(checked_mul(keys_, panel_), threads);
    if (panel_ == 1) return;
    mask_ = scratch_.add<float>(has_mask_ ? keys_ * panel_ : 0, threads);
    columns_ = scratch_.add<float>(std::max(depth_, value_depth_) * panel_, threads);
    // An odd number of vectors, so that the rows meet different sets of the cache.
    values_stride_ = (ceil_div(keys_, kernels_.lanes) | 1) * kernels_.lanes;
    values_ = scratch_.add<float>(value_depth_ * values_stride_, threads);
    table_ = scratch_.add<const float*>(keys_ + value_depth_, threads);
  }

  ScratchSize scratch_size() const override { return scratch_.size(); }

  void run(const RunContext& context) const override {
    split_.run(context.team, [&](int64_t begin, int64_t end, int worker) {
      Prepared prepared;
      for (int64_t item = begin; item < end; ++item) {
        const Task task = task_of(context, item, worker);
        if (task.keys == 0) {
          fill_unseen(task);
        } else if (task.queries < kLeastPanelQueries) {
          for (int64_t i = 0; i < task.queries; ++i) attend_one(lone_query(task, i));
        } else {
          attend_panel(task, prepared);
        }
      }
    });
  }

 private:
  // Some neighbouring queries of one head.
  struct Task {
    const float* query;
    const float* key;
    const float* value;
    const float* mask;
    float* out;
    int64_t first;
    int64_t queries;
    int64_t keys;  // Those that any of them may see.
    Scratch scratch;
    int worker;
  };

  // What a worker's scratch was last filled from.
  struct Prepared {
    const float* value = nullptr;
    const float* mask = nullptr;
    int64_t mask_keys = 0;
    int64_t mask_queries = 0;
  };

  int64_t widest_panel() const {
    int vectors = 1;
    while (2 * vectors <= kMaxDotVectors && kernels_.dot_pixels[2 * vectors - 1] > 0 &&
           2 * vectors * kernels_.lanes <= kWidestPanel) {
      vectors *= 2;
    }
    return int64_t{vectors} * kernels_.lanes;
  }

  int64_t step(size_t role) const { return strides_[role][2]; }

  Task task_of(const RunContext& context, int64_t item, int worker) const {
    const int64_t first = item % panels_ * panel_;
    const int64_t head = item / panels_ % heads_;
    const int64_t batch = item / panels_ / heads_;
    const int64_t queries = std::min(panel_, queries_ - first);
    const auto of_query = [&](const Dims& by) {
      return batch * by[0] + head * by[1] + first * by[2];
    };
    const auto of_key = [&](const Dims& by) { return batch * by[0] + head / group_ * by[1]; };
    return {.query = context.input<float>(0) + of_query(strides_[op::Attention::kQuery]),
            .key = context.input<float>(1) + of_key(strides_[op::Attention::kKey]),
            .value = context.input<float>(2) + of_key(strides_[op::Attention::kValue]),
            .mask = has_mask_ ? context.input<float>(3) + of_query(mask_strides_) : nullptr,
            .out = context.output<float>() + of_query(strides_[op::Attention::kResult]),
            .first = first,
            .queries = queries,
            .keys = std::clamp<int64_t>(first + queries + lead_, 0, keys_),
            .scratch = context.scratch,
            .worker = worker};
  }

  Task lone_query(Task task, int64_t index) const {
    task.query += index * step(op::Attention::kQuery);
    if (has_mask_) task.mask += index * mask_strides_[2];
    task.out += index * step(op::Attention::kResult);
    task.first += index;
    task.queries = 1;
    task.keys = std::clamp<int64_t>(task.first + 1 + lead_, 0, keys_);
    return task;
  }

  // to[k][c] = from[c * stride + k], and zeros up to whole vectors of columns.
  void turn(const float* from, int64_t stride, int64_t depth, int64_t columns, int64_t to_stride,
            float* to) const {
    kernels_.panel_of_columns(from, to_size(stride), to_size(depth), to_size(columns),
                              to_size(to_stride), to);
  }

  // What a query gives that sees no key.
  float unseen() const {
    return op_.zero_masked_rows || keys_ == 0 ? 0 : std::numeric_limits<float>::quiet_NaN();
  }

  void fill_unseen(const Task& task) const {
    for (int64_t i = 0; i < task.queries; ++i) {
      std::fill_n(task.out + i * step(op::Attention::kResult), value_depth_, unseen());
    }
  }

  void cap(float* scores, int64_t count) const {
    for (int64_t i = 0; i < count; ++i) scores[i] /= op_.softcap;
    apply(kernels_, Unary{UnaryFn::kTanh}, scores, scores, to_size(count));
    for (int64_t i = 0; i < count; ++i) scores[i] *= op_.softcap;
  }

  void attend_one(const Task& task) const {
    float* scores = scores_.in(task.scratch, task.worker);
    const size_t keys = to_size(task.keys);
    if (keys == 0) return fill_unseen(task);
    kernels_.row_products(task.key, to_size(step(op::Attention::kKey)), keys, to_size(depth_),
                          task.query, scores);
    for (size_t j = 0; j < keys; ++j) scores[j] *= op_.scale;
    if (op_.softcap > 0) cap(scores, task.keys);
    for (int64_t j = 0; has_mask_ && j < task.keys; ++j)
      scores[j] += task.mask[j * mask_strides_[3]];
    if (std::all_of(scores, scores + keys, [](float score) { return score == kHidden; })) {
      fill_unseen(task);
      return;
    }
    kernels_.softmax_rows(scores, 1, keys, false, scores);
    kernels_.column_products(task.value, to_size(step(op::Attention::kValue)), keys,
                             to_size(value_depth_), scores, task.out);
  }

  // The table gets the keys' rows, and then the rows of the values' transpose.
  const float* const* prepare_head(const Task& task, Prepared& prepared) const {
    const float** table = table_.in(task.scratch, task.worker);
    if (std::exchange(prepared.value, task.value) == task.value) return table;
    float* values = values_.in(task.scratch, task.worker);
    turn(task.value, step(op::Attention::kValue), value_depth_, keys_, values_stride_, values);
    for (int64_t j = 0; j < keys_; ++j) table[j] = task.key + j * step(op::Attention::kKey);
    for (int64_t d = 0; d < value_depth_; ++d) table[keys_ + d] = values + d * values_stride_;
    return table;
  }

  // The mask, laid out as the scores are.
  const float* prepare_mask(const Task& task, int64_t width, Prepared& prepared) const {
    if (!has_mask_) return nullptr;
    float* mask = mask_.in(task.scratch, task.worker);
    if (prepared.mask == task.mask && prepared.mask_keys >= task.keys &&
        prepared.mask_queries == task.queries) {
      return mask;
    }
    prepared = {prepared.value, task.mask, task.keys, task.queries};
    if (mask_strides_[3] != 0) {
      turn(task.mask, mask_strides_[2], task.keys, task.queries, width, mask);
      return mask;
    }
    if (task.queries < width) std::fill_n(mask, task.keys * width, 0.0F);
    for (int64_t j = 0; j < task.keys; ++j) {
      for (int64_t i = 0; i < task.queries; ++i)
        mask[j * width + i] = task.mask[i * mask_strides_[2]];
    }
    return mask;
  }

  // out [rows][width] = the table's rows [rows][depth] times `panel` [depth][width], plus `added`.
  void multiply(const float* const* table, int64_t rows, int64_t depth, const float* panel,
                int64_t width, const float* added, float* out) const {
    DotArgs args{.table = table,
                 .taps = 1,
                 .depth = to_size(depth),
                 .weights = panel,
                 .last_columns = kernels_.lanes,
                 .finish = {.residual = added, .out = out, .stride = to_size(width)}};
    multiply_panel(kernels_, args, width / kernels_.lanes, rows);
  }

  void attend_panel(const Task& task, Prepared& prepared) const {
    const int64_t width = round_up(task.queries, kernels_.lanes);
    const float* const* table = prepare_head(task, prepared);
    const float* mask = prepare_mask(task, width, prepared);
    float* columns = columns_.in(task.scratch, task.worker);
    float* scores = scores_.in(task.scratch, task.worker);
    const std::array<float, kWidestPanel> zeros{};
    std::array<float, kWidestPanel> factors{};
    const auto scale_columns = [&](int64_t rows) {
      kernels_.scale_columns(columns, to_size(rows), to_size(width), zeros.data(), factors.data(),
                             columns);
    };

    turn(task.query, step(op::Attention::kQuery), depth_, task.queries, width, columns);
    factors.fill(op_.scale);
    scale_columns(depth_);
    const bool capped = op_.softcap > 0;
    multiply(table, task.keys, depth_, columns, width, capped ? nullptr : mask, scores);
    if (capped) {
      cap(scores, task.keys * width);
      if (mask) apply(kernels_, BinaryFn::kAdd, scores, mask, scores, to_size(task.keys * width));
    }
    const int64_t seen_by_all = task.first + lead_ + 1;
    for (int64_t j = std::max<int64_t>(seen_by_all, 0); j < task.keys; ++j) {
      std::fill_n(scores + j * width, j - seen_by_all + 1, kHidden);
    }

    kernels_.exp_columns(scores, to_size(task.keys), to_size(width), factors.data());
    for (int64_t i = 0; i < width; ++i) factors[i] = factors[i] == 0 ? unseen() : 1 / factors[i];
    multiply(table + keys_, value_depth_, task.keys, scores, width, nullptr, columns);
    scale_columns(value_depth_);
    const int64_t out_stride = step(op::Attention::kResult);
    if (value_depth_ % kernels_.lanes == 0) {
      turn(columns, width, task.queries, value_depth_, out_stride, task.out);
    } else {
      transpose_words(columns, width, task.out, out_stride, value_depth_, task.queries);
    }
  }

  const Kernels& kernels_;
  const op::Attention& op_;
  bool has_mask_;
  std::array<Dims, 4> strides_;  // By role: along the batch, heads, positions and elements.
  Dims mask_strides_;
  int64_t heads_ = 0;
  int64_t group_ = 1;  // The heads that one head of keys serves.
  int64_t queries_ = 0;
  int64_t keys_ = 0;
  int64_t depth_ = 0;
  int64_t value_depth_ = 0;
  int64_t lead_ = 0;  // Query i sees the keys up to i + lead_.
  int64_t panel_ = 1;
  int64_t panels_ = 0;
  int64_t values_stride_ = 0;
  Split split_;
  ScratchLayout scratch_;
  ScratchSlot<float> scores_;
  ScratchSlot<float> mask_;
  ScratchSlot<float> columns_;  // The queries, and then the results, transposed.
  ScratchSlot<float> values_;
  ScratchSlot<const float*> table_;
};

}  // namespace

bool takes_whole(const op::Attention& /*op*/, const Type& x) { return x.dtype == DType::kF32; }

KernelPtr compile(const op::Attention& op, const Request& request) {
  if (!request.on_float32()) return nullptr;
  return make_kernel<AttentionStep>(str("attention ", request.tier),
                                    Attending{request.kernels, op});
}

}  // namespace twite::cpu
