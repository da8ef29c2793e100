// The backend as the runtime sees it.
#include "backends/vulkan/vulkan.h"

#include "backends/vulkan/recording.h"

namespace twite {
namespace vulkan {
namespace {

// A part at one set of sizes.
struct Binding {
  Binding(const LoweredPart& part, std::span<const int64_t> symbols, bool gathers)
      : script(part, symbols, gathers) {}

  Script script;
  JobPtr<Recording> recording;  // Made by the first run, which can be cancelled, as a bind cannot.
};

// The bindings that no step uses now, since a caller often goes back and forth among a few sizes.
class IdleBindings {
 public:
  std::unique_ptr<Binding> take(std::span<const int64_t> symbols) {
    const std::lock_guard lock(mutex_);
    for (std::unique_ptr<Binding>& each : bindings_) {
      if (each && std::ranges::equal(each->script.sizes, symbols)) return std::move(each);
    }
    return nullptr;
  }

  void give(std::unique_ptr<Binding> binding) {
    constexpr int64_t kMostBytes = 32 << 20;
    if (binding->script.arena_bytes > kMostBytes || !driver_is_usable()) return;
    const std::lock_guard lock(mutex_);
    // The newest comes first, and the others move back as far as the first gap.
    for (std::unique_ptr<Binding>& each : bindings_) {
      if (binding) each.swap(binding);
    }
  }

 private:
  std::mutex mutex_;
  std::array<std::unique_ptr<Binding>, 3> bindings_;
};

class VulkanStep final : public PartStep {
 public:
  VulkanStep(std::unique_ptr<Binding> binding, IdleBindings& idle)
      : binding_(std::move(binding)), idle_(idle) {}
  ~VulkanStep() override { idle_.give(std::move(binding_)); }

  void run(const RunContext& context) const override {
    const DriverVisit visit;
    if (!binding_->recording) binding_->recording.reset(new Recording(binding_->script));
    binding_->recording->run(context);
  }

  Traffic traffic() const override {
    return binding_->recording ? binding_->recording->traffic : Traffic();
  }

  std::span<const double> node_seconds() const override {
    if (!binding_->recording) return {};
    return binding_->recording->node_seconds;
  }

 private:
  std::unique_ptr<Binding> binding_;
  IdleBindings& idle_;
};

class VulkanKernel final : public PartKernel {
 public:
  VulkanKernel(std::shared_ptr<Tenancy> tenancy, const Part& part, const Patience& patience)
      : part_(std::move(tenancy), part, patience) {}

  std::string name() const override { return "vulkan"; }

  Code code_of(size_t node) const override {
    const LoweredPart::Lowered& lowered = part_.nodes[node];
    // Quantized operators compute in reals too.
    bool reals = lowered.node.as<op::Quantized>() != nullptr;
    for (const auto* ids : {&lowered.node.inputs, &lowered.node.outputs}) {
      for (const ValueId id : *ids) reals = reals || is_float(part_.values[id].type.dtype);
    }
    if (!reals) return {lowered.name, "int32"};
    return {lowered.name, part_.tenancy->traits.half ? "f16" : "f32"};
  }

  uint64_t weight_bytes() const override {
    uint64_t bytes = 0;
    for (const auto& weight : part_.weights) bytes += static_cast<uint64_t>(weight->bytes);
    return bytes;
  }

  std::unique_ptr<PartStep> bind_part(const BindContext& context) const override {
    const DriverVisit visit;
    const std::span<const int64_t> symbols = context.symbols.first(part_.symbols);
    std::unique_ptr<Binding> binding = idle_.take(symbols);
    try {
      if (!binding) binding = std::make_unique<Binding>(part_, symbols, false);
    } catch (const Script::TooFarApart&) {
      binding = std::make_unique<Binding>(part_, symbols, true);
    }
    return std::make_unique<VulkanStep>(std::move(binding), idle_);
  }

 private:
  LoweredPart part_;
  mutable IdleBindings idle_;
};

class VulkanAccelerator final : public Accelerator {
 public:
  explicit VulkanAccelerator(std::shared_ptr<Tenancy> tenancy) : tenancy_(std::move(tenancy)) {}

  bool wants_pieces(const Graph& graph, const Node& node) const override {
    return rule_for(graph, node, tenancy_->traits).wants_pieces;
  }

  std::vector<std::string> refusals(const Graph& graph) const override {
    std::vector<std::string> reasons;
    reasons.reserve(graph.nodes.size());
    for (const Node& node : graph.nodes) {
      Rule rule = rule_for(graph, node, tenancy_->traits);
      reasons.push_back(rule.wants_pieces ? str("vulkan has no ", op_name(node.op))
                                          : std::move(rule.refusal));
    }
    return reasons;
  }

  std::unique_ptr<PartKernel> compile(const Part& part,
                                      const CompileContext& context) const override {
    const DriverVisit visit;
    const auto poll = [&] {
      const DriverVisit still_usable;
      context.team.poll();
    };
    return std::make_unique<VulkanKernel>(tenancy_, part,
                                          Patience{tenancy_->options.patience_ns, poll});
  }

 private:
  std::shared_ptr<Tenancy> tenancy_;
};

std::vector<DeviceInfo> list_devices(const DeviceOptions& options,
                                     const Cancellation& cancellation) {
  const auto poll = [&] { cancellation.poll(); };
  std::vector<DeviceInfo> devices;
  for (const Adapter& adapter : find_adapters({options.patience_ns, poll})) {
    devices.push_back(adapter.info);
  }
  return devices;
}

std::shared_ptr<const Accelerator> open_device(const DeviceInfo& device,
                                               const DeviceOptions& options,
                                               const Cancellation& cancellation) {
  const auto poll = [&] { cancellation.poll(); };
  const Patience patience{options.patience_ns, poll};
  for (const Adapter& adapter : find_adapters(patience)) {
    if (adapter.info.name != device.name) continue;
    return std::make_shared<VulkanAccelerator>(
        std::make_shared<Tenancy>(Device::of(adapter, patience), options));
  }
  throw DeviceFault{str("the vulkan device ", quote(device.name), " is gone")};
}

}  // namespace
}  // namespace vulkan

Driver vulkan_driver() { return {"vulkan", true, vulkan::list_devices, vulkan::open_device}; }

}  // namespace twite
