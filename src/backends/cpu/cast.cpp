// Cast, shared between threads.
#include "backends/cpu/operators.h"
#include "backends/cpu/work.h"
#include "base/tensor.h"

namespace twite::cpu {
namespace {

struct Casting {
  DType from;
  DType to;
};

class CastStep final : public Step {
 public:
  CastStep(const Casting& casting, const BindContext& context)
      : casting_(casting),
        split_(split_work(element_count(context.outputs[0]), 2, context.threads)) {}

  void run(const RunContext& context) const override {
    split_.run(context.team, [&](int64_t begin, int64_t end, int /*worker*/) {
      convert(casting_.from, context.input<std::byte>(0) + byte_size(casting_.from, begin),
              casting_.to, context.output<std::byte>() + byte_size(casting_.to, begin),
              end - begin);
    });
  }

 private:
  Casting casting_;
  Split split_;
};

}  // namespace

KernelPtr compile(const op::Cast& op, const Request& request) {
  const DType from = request.operand(0).dtype;
  if (dtype_bits(from) < 8 || dtype_bits(op.dtype) < 8) return nullptr;
  return make_kernel<CastStep>("convert", Casting{from, op.dtype});
}

}  // namespace twite::cpu
