#include "support/on_device.h"

#include <cstdlib>

#include "backends/reference/reference.h"

namespace twite::test {
namespace {

// A part has each operand once, and no constant. `places` says where the node has them.
template <class T>
std::vector<T> picked(std::span<const T> operands, const std::vector<size_t>& places) {
  std::vector<T> items;
  items.reserve(places.size());
  for (const size_t place : places) items.push_back(operands[place]);
  return items;
}

struct LoneStep final : Step {
  ScratchSize scratch_size() const override { return step->scratch_size(); }

  void run(const RunContext& context) const override {
    try {
      step->run({picked(context.inputs, places), context.outputs, context.scratch, context.team});
    } catch (const NodeFailure& failure) {
      fail(Code::kInvalidInput, failure.reason);
    }
  }

  std::unique_ptr<Step> step;
  std::vector<size_t> places;
};

struct LoneKernel final : Kernel {
  std::string name() const override { return kernel->name(); }

  std::unique_ptr<Step> bind(const BindContext& context) const override {
    auto lone = std::make_unique<LoneStep>();
    lone->step = kernel->bind({picked(context.inputs, places), context.outputs, context.symbols});
    lone->places = places;
    return lone;
  }

  std::unique_ptr<Kernel> kernel;
  std::vector<size_t> places;
};

}  // namespace

OnDevice::OnDevice(std::string_view driver, Precision precision) {
  constexpr int64_t kPatienceNs = 300'000'000'000;
  const DeviceOptions options{precision, {}, kPatienceNs};
  const Cancellation never;
  for (const Driver& each : built_drivers()) {
    if (each.name == driver)
      accelerator_ = each.open(each.devices(options, never)[0], options, never);
  }
  if (!accelerator_) throw DeviceFault{str("this build has no ", driver)};
}

bool OnDevice::takes_whole(const Graph& graph, const Node& node) const {
  return !accelerator_->wants_pieces(graph, node);
}

std::unique_ptr<Kernel> OnDevice::compile(const Graph& graph, const Node& node,
                                          const CompileContext& context) const {
  const std::string refusal = accelerator_->refusals(graph)[&node - graph.nodes.data()];
  if (!refusal.empty()) {
    refusals_.push_back(refusal);
    return reference_backend().compile(graph, node, context);
  }
  auto lone = std::make_unique<LoneKernel>();
  Part part{graph, {&node, 1}, {}, node.outputs};
  for (size_t place = 0; place < node.inputs.size(); ++place) {
    const ValueId id = node.inputs[place];
    if (graph[id].constant || std::ranges::count(part.inputs, id) > 0) continue;
    part.inputs.push_back(id);
    lone->places.push_back(place);
  }
  lone->kernel = accelerator_->compile(part, context);
  return lone;
}

const OnDevice& on_vulkan(Precision precision) {
  // They are never destroyed, since a driver may be gone by the time that statics are.
  static const OnDevice* devices[2] = {};
  const OnDevice*& device = devices[precision == Precision::kF16 ? 1 : 0];
  if (device == nullptr) device = new OnDevice("vulkan", precision);
  return *device;
}

int vulkan_stride() {
  const char* wanted = std::getenv("TWITE_VULKAN_CASES");
  return wanted != nullptr ? std::stoi(wanted) : 0;
}

}  // namespace twite::test
