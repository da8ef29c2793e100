// Uniform random numbers, as dropout draws them.
#include "backends/cpu/operators.h"
#include "backends/cpu/work.h"
#include "backends/random_stream.h"

namespace twite::cpu {
namespace {

class RandomStep final : public Step {
 public:
  RandomStep(std::monostate /*state*/, const BindContext& context)
      : split_(split_work(element_count(context.outputs[0]), kDrawCost, context.threads)) {}

  void run(const RunContext& context) const override {
    const RandomStream stream(context.input<int64_t>(0)[0], context.input<int64_t>(0)[1]);
    float* y = context.output<float>();
    split_.run(context.team, [&](int64_t begin, int64_t end, int /*worker*/) {
      for (int64_t i = begin; i < end; ++i) y[i] = stream.at(i);
    });
  }

 private:
  static constexpr int64_t kDrawCost = 8;

  Split split_;
};

}  // namespace

KernelPtr compile(const op::Random& /*op*/, const Request& /*request*/) {
  return make_kernel<RandomStep>("counter", std::monostate{});
}

}  // namespace twite::cpu
