// NNAPI as an accelerator. A part is one NNAPI model, compiled for one named device.
#include "backends/nnapi/nnapi.h"

#include <algorithm>
#include <cstring>

#include "backends/driver_thread.h"
#include "backends/nnapi/device.h"
#include "backends/nnapi/lowering.h"
#include "graph/builder.h"

namespace twite::nnapi {
namespace {

// A run works on copies, since a driver that was given up on may still write to them.
struct Computation final : DriverJob {
  void run() override { model->compute(buffers); }

  std::shared_ptr<const DeviceModel> model;
  std::vector<Buffer> buffers;
};

struct CompiledPart {
  std::shared_ptr<const DeviceModel> model;
  std::vector<Id> sources;  // For each of the sketch's inputs, its place among the part's.
  int64_t patience_ns = 0;
};

class DeviceStep final : public PartStep {
 public:
  explicit DeviceStep(const CompiledPart& part) : part_(part), sketch_(part.model->sketch()) {}

  Traffic traffic() const override {
    Traffic traffic{.dispatches = 1};
    for (const Terminal& input : sketch_.inputs) traffic.bytes_moved += input.bytes;
    for (const Terminal& output : sketch_.outputs) traffic.bytes_moved += output.bytes;
    return traffic;
  }

  void run(const RunContext& context) const override {
    std::shared_ptr<Computation> job = std::move(idle_job_);
    if (!job) job = new_job();
    const Buffer* buffer = job->buffers.data();
    for (size_t i = 0; i < sketch_.inputs.size(); ++i) {
      copy(sketch_.inputs[i], context.inputs[part_.sources[i]], buffer++->data());
    }
    thread_.run(job, part_.patience_ns, [&] { context.team.poll(); });
    for (size_t i = 0; i < sketch_.outputs.size(); ++i) {
      copy(sketch_.outputs[i], buffer++->data(), context.output<std::byte>(i));
    }
    idle_job_ = std::move(job);
  }

 private:
  static void copy(const Terminal& terminal, const void* source, std::byte* target) {
    std::memcpy(target, source, terminal.bytes);
    if (terminal.flipped) flip_bytes(target, terminal.bytes);
  }

  std::shared_ptr<Computation> new_job() const {
    auto job = std::make_shared<Computation>();
    job->model = part_.model;
    for (const Terminal& input : sketch_.inputs) job->buffers.emplace_back(input.bytes);
    for (const Terminal& output : sketch_.outputs) job->buffers.emplace_back(output.bytes);
    return job;
  }

  const CompiledPart& part_;
  const Sketch& sketch_;
  mutable std::shared_ptr<Computation> idle_job_;  // None after a run that did not end.
  mutable DriverThread thread_{kBackend};
};

class DeviceKernel final : public PartKernel {
 public:
  std::string name() const override { return kBackend; }

  Code code_of(size_t node) const override {
    const Sketch& sketch = part.model->sketch();
    Code code{"", sketch.signed_bytes ? "int8" : "uint8"};
    for (const Operation& operation : sketch.operations) {
      if (operation.node != node) continue;
      code.kernel += str(code.kernel.empty() ? "" : " ", name_of(operation.code));
      if (!sketch.operands[operation.inputs[0]].coding.is_bytes()) code.precision = floats;
    }
    return code;
  }

  // The model's weight cache counts them. What the driver holds beside those, it does not tell.
  uint64_t weight_bytes() const override { return 0; }

  std::unique_ptr<PartStep> bind_part(const BindContext& /*context*/) const override {
    return std::make_unique<DeviceStep>(part);
  }

  CompiledPart part;
  const char* floats = "";
};

// Builds a model, and asks about it or compiles it.
struct Preparation final : DriverJob {
  void run() override {
    if (compiles) return model->compile(cache_folder);
    taken = model->ask();
  }

  std::shared_ptr<DeviceModel> model;
  bool compiles = false;
  std::string cache_folder;
  std::unique_ptr<bool[]> taken;
};

class DeviceAccelerator final : public Accelerator {
 public:
  DeviceAccelerator(Device device, DeviceOptions options)
      : device_(std::move(device)), options_(std::move(options)) {}

  // In float16 the squares of a normalization would overflow.
  bool wants_pieces(const Graph& /*graph*/, const Node& node) const override {
    return node.as<op::Normalize>() != nullptr && device_.level >= 3 && !is_relaxed();
  }

  std::vector<std::string> refusals(const Graph& graph) const override {
    // A device's answer may depend on the sizes, and drivers compile for fixed ones.
    for (const Port& input : graph.inputs) {
      if (!constant_dims(graph.type(input.value).shape)) throw MissingFacts{.sizes = true};
    }
    WeightCache weights;
    Lowering lowering(graph, graph.nodes, device_.level, weights);
    std::vector<std::string> reasons(graph.nodes.size());
    std::vector<int> uses_left = count_uses(graph);
    for (size_t i = 0; i < reasons.size(); ++i) {
      reasons[i] = lowering.add(i);
      for (const ValueId id : graph.nodes[i].inputs) uses_left[id] -= reasons[i].empty() ? 1 : 0;
    }
    for (ValueId id = 0; id < std::ssize(uses_left); ++id) {
      if (uses_left[id] > 0) lowering.add_output(id);
    }
    if (lowering.sketch.operations.empty()) return reasons;

    const auto job = prepare(std::move(lowering.sketch), false, [] {});
    const bool* taken = job->taken.get();
    for (const Operation& operation : job->model->sketch().operations) {
      if (*taken++ || !reasons[operation.node].empty()) continue;
      reasons[operation.node] = str("the nnapi device ", printable(device_.info.name),
                                    " does not take this ", name_of(operation.code));
    }
    return reasons;
  }

  std::unique_ptr<PartKernel> compile(const Part& part,
                                      const CompileContext& context) const override {
    const auto poll = [&] { context.team.poll(); };
    Lowering lowering(part.graph, part.nodes, device_.level, context.weights);
    for (size_t i = 0; i < part.nodes.size(); ++i) {
      poll();
      std::string reason = lowering.add(i);
      if (!reason.empty()) throw DeviceFault{std::move(reason)};
    }
    for (const ValueId id : part.outputs) lowering.add_output(id);
    auto kernel = std::make_unique<DeviceKernel>();
    for (const Terminal& input : lowering.sketch.inputs) {
      const auto place = std::ranges::find(part.inputs, input.value) - part.inputs.begin();
      kernel->part.sources.push_back(static_cast<Id>(place));
    }
    kernel->part.model = prepare(std::move(lowering.sketch), true, poll)->model;
    kernel->part.patience_ns = options_.patience_ns;
    kernel->floats = is_relaxed() ? "f16" : "f32";
    return kernel;
  }

 private:
  bool is_relaxed() const { return options_.precision == Precision::kF16; }

  std::shared_ptr<Preparation> prepare(Sketch&& sketch, bool compiles,
                                       FunctionRef<void()> poll) const {
    auto job = std::make_shared<Preparation>();
    job->model = std::make_shared<DeviceModel>(device_, std::move(sketch), is_relaxed());
    job->compiles = compiles;
    job->cache_folder = options_.cache_folder;
    DriverThread(kBackend).run(job, options_.patience_ns, poll);
    return job;
  }

  Device device_;
  DeviceOptions options_;
};

std::vector<Device> ask_for_devices(const DeviceOptions& options,
                                    const Cancellation& cancellation) {
  return ask_driver(kBackend, options.patience_ns, [&] { cancellation.poll(); }, find_devices);
}

std::vector<DeviceInfo> list_devices(const DeviceOptions& options,
                                     const Cancellation& cancellation) {
  using enum DeviceKind;
  const std::vector<Device> found = ask_for_devices(options, cancellation);
  if (found.empty())
    throw DeviceFault{"the nnapi backend has no device", "use the cpu or the vulkan backend"};
  std::vector<DeviceInfo> devices;
  for (const DeviceKind kind : {kNpu, kDsp, kGpu, kOther, kSoftware}) {
    for (const Device& device : found) {
      if (device.info.kind == kind) devices.push_back(device.info);
    }
  }
  return devices;
}

std::shared_ptr<const Accelerator> open_device(const DeviceInfo& wanted,
                                               const DeviceOptions& options,
                                               const Cancellation& cancellation) {
  for (const Device& device : ask_for_devices(options, cancellation)) {
    if (device.info.name == wanted.name)
      return std::make_shared<DeviceAccelerator>(device, options);
  }
  throw DeviceFault{str("the nnapi device ", printable(wanted.name), " is gone")};
}

}  // namespace
}  // namespace twite::nnapi

namespace twite {

Driver nnapi_driver() { return {nnapi::kBackend, false, nnapi::list_devices, nnapi::open_device}; }

}  // namespace twite
