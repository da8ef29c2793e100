// The index of the largest or the least float32 along an axis, as a segmenter's last step.
#include "backends/cpu/int8_layers/plain.h"
#include "backends/cpu/operators.h"
#include "backends/cpu/work.h"

namespace twite::cpu {
namespace {

// Neighbouring results are found together, so that an outer axis is read in runs.
constexpr int64_t kArgColumns = 64;

class ArgReduceStep final : public Step {
 public:
  ArgReduceStep(const op::ArgReduce& op, const BindContext& context)
      : sign_(op.largest ? 1 : -1),
        last_(op.last),
        rows_(context.inputs[0][op.axis]),
        columns_(element_count(context.inputs[0], op.axis + 1, context.inputs[0].size())),
        pieces_(ceil_div(columns_, kArgColumns)),
        split_(split_work(element_count(context.inputs[0], 0, op.axis) * pieces_,
                          rows_ * std::min(columns_, kArgColumns), context.threads)) {}

  void run(const RunContext& context) const override {
    split_.run(context.team, [&](int64_t begin, int64_t end, int /*worker*/) {
      for (int64_t item = begin; item < end; ++item) {
        const int64_t outer = item / pieces_;
        const int64_t first = item % pieces_ * kArgColumns;
        const float* x = context.input<float>(0) + outer * rows_ * columns_;
        for (int64_t c = first; c < std::min(first + kArgColumns, columns_); ++c) {
          context.output<int64_t>()[outer * columns_ + c] = find(x + c);
        }
      }
    });
  }

 private:
  // Searches from the end that wins a tie. The first NaN on the way wins outright.
  int64_t find(const float* x) const {
    const int64_t step = last_ ? -1 : 1;
    int64_t found = last_ ? rows_ - 1 : 0;
    float best = sign_ * x[found * columns_];
    for (int64_t row = found, left = rows_; left > 0; row += step, --left) {
      const float value = sign_ * x[row * columns_];
      if (__builtin_isnan(value) != 0) return row;
      found = value > best ? row : found;
      best = value > best ? value : best;
    }
    return found;
  }

  float sign_;
  bool last_;
  int64_t rows_;
  int64_t columns_;
  int64_t pieces_;
  Split split_;
};

}  // namespace

KernelPtr compile(const op::ArgReduce& op, const Request& request) {
  if (!request.on_float32()) return compile_on_bytes(op, request);
  return make_kernel<ArgReduceStep>("typed loop", op);
}

}  // namespace twite::cpu
