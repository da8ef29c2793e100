// An accelerator as a Backend, so that interpret() runs each node on it as a part of its own.
#pragma once

#include "backends/accelerator.h"

namespace twite::test {

class OnDevice final : public Backend {
 public:
  // On the driver's first device. Throws DeviceFault if it has none, as a run may.
  explicit OnDevice(std::string_view driver, Precision precision = Precision::kF32);

  const char* name() const override { return "device"; }
  bool takes_whole(const Graph& graph, const Node& node) const override;
  // A node that the device refuses gets the reference backend's kernel.
  std::unique_ptr<Kernel> compile(const Graph& graph, const Node& node,
                                  const CompileContext& context) const override;

  // The reasons for those, since the last call.
  std::vector<std::string> take_refusals() const { return std::exchange(refusals_, {}); }

 private:
  std::shared_ptr<const Accelerator> accelerator_;
  mutable std::vector<std::string> refusals_;
};

// One for all tests, which so share its pipelines.
const OnDevice& on_vulkan(Precision precision = Precision::kF32);

// TWITE_VULKAN_CASES: of the generated cases, one in so many runs on vulkan. Without it this is 0,
// and those tests are left out.
int vulkan_stride();

}  // namespace twite::test
