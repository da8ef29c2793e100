// A test double for an accelerator, whose parts run on the reference backend.
#pragma once

#include <gtest/gtest.h>

#include <atomic>
#include <functional>

#include "runtime/built_model.h"

namespace twite::test {

// What the driver does. A test sets the plain fields before it loads a model.
struct FakeDevice {
  enum class Stage : uint8_t { kNever, kList, kOpen, kCompile, kBind, kRun };

  std::vector<DeviceInfo> devices = {{"Fake GPU", DeviceKind::kGpu, "driver 1"}};
  std::function<bool(const Graph& graph, const Node& node)> refuses;
  bool needs_sizes = false;  // It throws MissingFacts for a graph that has symbols.
  // For a part of one output: takes the place of the reference kernels, to be fast.
  std::function<void(const BindContext& shapes, const RunContext& context)> shortcut;

  std::atomic<Stage> fails_at{Stage::kNever};
  std::atomic<Stage> hangs_at{Stage::kNever};  // Until this changes, or its caller gives up.
  std::atomic<float> error{0};                 // Added to the first element of each float result.
  std::atomic<int> delay_ms{0};                // Of each run.

  std::atomic<int> opened{0};
  std::atomic<int> parts{0};  // That were compiled.
  std::atomic<int> runs{0};
  std::atomic<int> hanging{0};
  std::atomic<int> kernels_alive{0};
};

// The driver goes by the name "vulkan".
class FakeDriverTest : public testing::Test {
 protected:
  using Stage = FakeDevice::Stage;

  FakeDriverTest();
  ~FakeDriverTest() override;

  static ModelOptions on(BackendKind backend = BackendKind::kVulkan, bool strict = false);

  // Makes the device refuse the nodes of these operators.
  void refuse(std::vector<std::string> ops);

  void await_hang() const;

  FakeDevice device_;
};

}  // namespace twite::test
