// The rotary embedding, in one sweep.
#include "backends/cpu/broadcast_rows.h"
#include "backends/cpu/operators.h"

namespace twite::cpu {
namespace {

using Rotating = WithKernels<op::Rotary>;

void rotate_pairs(const float* x, const float* cos, const float* sin, size_t pairs, float* y) {
  for (size_t i = 0; i < 2 * pairs; i += 2) {
    y[i] = x[i] * cos[i] - x[i + 1] * sin[i];
    y[i + 1] = x[i + 1] * cos[i + 1] + x[i] * sin[i + 1];
  }
}

class RotaryStep final : public Step {
 public:
  RotaryStep(const Rotating& rotating, const BindContext& context)
      : rotate_(rotating.op.interleaved ? rotate_pairs : rotating.kernels.rotate_halves),
        rows_(context, false) {}

  void run(const RunContext& context) const override {
    rows_.run(context.team, [&](const BroadcastRows::Offsets& from, int64_t to) {
      rotate_(context.input<float>(0) + from[0], context.input<float>(1) + from[1],
              context.input<float>(2) + from[2], to_size(rows_.columns() / 2),
              context.output<float>() + to);
    });
  }

 private:
  decltype(Kernels::rotate_halves) rotate_;
  BroadcastRows rows_;
};

}  // namespace

bool takes_whole(const op::Rotary& /*op*/, const Type& x) { return x.dtype == DType::kF32; }

KernelPtr compile(const op::Rotary& op, const Request& request) {
  if (!request.on_float32()) return nullptr;
  return make_kernel<RotaryStep>(str("rotary ", request.tier), Rotating{request.kernels, op});
}

}  // namespace twite::cpu
