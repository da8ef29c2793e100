// A long life with flat memory. The short form has a fiftieth of the calls.

#include <gtest/gtest.h>

#include <array>
#include <cstdio>

#include "base/poison.h"
#include "base/text.h"
#include "capi/onnx_bytes.h"
#include "faults/process.h"
#include "faults/steps.h"
#include "support/folder.h"

namespace twite::test {
namespace {

// After a tenth as many rounds to warm up, what the process holds must be the same after each
// tenth. Resident memory may move by the heap's slack. A sanitizer holds freed memory back on
// purpose.
void expect_flat(int64_t rounds, FunctionRef<void()> round) {
  constexpr int64_t kSlack = 1 << 20;
  constexpr int kParts = 10;
  const auto part = [&] {
    for (int64_t i = 0; i < rounds / (in_full() ? kParts : kParts * 50); ++i) round();
  };
  part();
  const int64_t resident = resident_bytes();
  const Holdings first = Holdings::now();
  int64_t growth = 0;
  for (int done = 0; done < kParts; ++done) {
    part();
    const Holdings gained = Holdings::now() - first;
    ASSERT_TRUE(gained == Holdings()) << "it has gained " << gained.text();
    growth = std::max(growth, resident_bytes() - resident);
  }
  if (!kAddressSanitizer) {
    EXPECT_LE(growth, kSlack);
  }
  if (in_full()) std::puts(str("resident memory grew by ", growth, " of ", resident).c_str());
}

// Ten calls a round, with changing sizes, new outputs, control flow, a state, threads and an error.
TEST(Soak, AMillionCalls) {
  const auto live = [] {
    const Model conv = Model::load(model_path("conv.onnx"), {.threads = 2});
    const Model control = Model::load(model_path("control.onnx"), {.threads = 1});
    const Model decoder = Model::load(model_path("cache.onnx"), {.threads = 1});
    State state = decoder.new_state();
    const std::array batches = {rows_of(1), rows_of(3), rows_of(9)};
    const Tensors misfit = rows_of(1, 5);
    const Tensors outputs;
    expect_flat(100'000, [&] {
      state.reset();
      for (const Tensors& batch : batches) {
        conv.run(batch);
        control.run(batch);
        decoder.run(batch, state);
      }
      ASSERT_EQ(twite_model_run(conv.handle(), misfit.handle(), outputs.handle(), nullptr),
                TWITE_ERROR_INVALID_INPUT);
    });
  };
  EXPECT_EQ(in_child(live), "");
}

// Of each format, and of a model whose weights are mapped and packed on two threads.
TEST(Soak, AThousandReloads) {
  const TemporaryFolder folder;
  const std::string large = folder.write("net.onnx", onnx_bytes::perceptron(384, 2));
  const auto live = [&] {
    expect_flat(1000, [&] {
      for (const char* name :
           {"conv.onnx", "int8.tflite", "linear.pt2", "linear.pte", "xnnpack.pte", "caffe2"}) {
        Model::load(model_path(name)).run(rows_of(2));
      }
      Model::load(large, {.threads = 2}).run(rows_of(8, 384));
    });
  };
  EXPECT_EQ(in_child(live), "");
}

TEST(Soak, AThousandTrainersAndAgents) {
  const TemporaryFolder folder;
  const std::string path = folder.path() + "/saved";
  const auto live = [&] {
    const Model model = Network({4}).dense(4).build({.threads = 1});
    const Tensors batch = rows_of(3);
    const std::array<float, 4> seen{1, 2, 3, 4};
    expect_flat(1000, [&] {
      Trainer trainer(model, {.loss = Loss::kMse});
      trainer.fit(batch, batch, {.epochs = 2, .batch_size = 2});
      trainer.save(path);
      trainer.restore(path);
      Agent agent =
          Agent::dqn(trainer.snapshot(), {.batch_size = 2, .warmup_steps = 1, .update_every = 1});
      for (int step = 0; step < 3; ++step) {
        agent.observe(seen, agent.explore(seen), Outcome::terminated(1));
      }
      agent.save(path, true);
      Agent::load(path).act(seen);
    });
  };
  EXPECT_EQ(in_child(live), "");
}

}  // namespace
}  // namespace twite::test
