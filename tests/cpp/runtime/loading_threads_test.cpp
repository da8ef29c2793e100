// Compiling a model's nodes on several threads.
#include "base/limits.h"
#include "runtime/built_model.h"
#include "support/failure.h"
#include "support/tensors.h"

namespace twite::test {
namespace {

// Megabytes of weights in layers of odd sizes, of which one is used twice, and a large table.
BuiltModel deep_model(int threads, BackendKind backend = BackendKind::kCpu) {
  const auto build = [](Builder& builder, const Values& in) -> Values {
    Random random(3);
    const auto weights = [&](const Dims& shape) {
      return make::constant(builder, random.tensor(DType::kF32, shape, -0.1, 0.1));
    };
    Value x = make::gather(weights({2101, 301}), in[0], 0);
    const Value tied = weights({301, 301});
    x = make::matmul(make::matmul(x, tied), tied);
    for (const int64_t width : {2500, 37, 411, 3, 129, 200}) {
      const Value rows = weights({width, x.size(1).constant().value_or(0)});
      x = make::map(make::matmul(x, make::transpose(rows, {1, 0})), UnaryFn::kTanh);
    }
    return {x};
  };
  ModelOptions options;
  options.threads = threads;
  options.backend = backend;
  return {{input_spec("ids", DType::kI64, {"n"})}, 1, build, options};
}

TEST(LoadingThreads, ChangeNeitherResultsNorWeights) {
  const std::vector<int64_t> ids{0, 2100, 871, 5, 1742};
  const NamedTensors inputs = {{"ids", Tensor::from_ints(DType::kI64, {5}, ids)}};
  const BuiltModel alone = deep_model(1);
  const Tensor expected = alone.run(inputs)[0];
  EXPECT_TRUE(
      near_each(expected, deep_model(2, BackendKind::kReference).run(inputs)[0], 1e-5, 1e-5));
  for (const int threads : {2, 3}) {
    const BuiltModel shared = deep_model(threads);
    EXPECT_TRUE(near_each(shared.run(inputs)[0], expected, 1e-6, 1e-6));
    EXPECT_EQ(shared->placement().weight_bytes, alone->placement().weight_bytes);
  }
}

TEST(LoadingThreads, LeaveNothingBehindWhenMemoryRunsOut) {
  const uint64_t before = memory_in_use();
  // The tensors that the graph is built of fit, and their packed forms beside them do not.
  for (const uint64_t room : {6'700'000, 7'500'000, 9'000'000}) {
    set_limit(LimitKind::kMemory, before + room);
    expect_failure(Code::kOutOfMemory, "memory limit", [] { deep_model(3); });
    set_limit(LimitKind::kMemory, 0);
    EXPECT_EQ(memory_in_use(), before);
  }
}

}  // namespace
}  // namespace twite::test
