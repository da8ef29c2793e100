// What the runtime asks of a processor with memory and a driver of its own.
//
// An accelerator says which nodes it takes, and the runtime hands it whole parts of the graph. To
// the runtime a part is one Kernel on tensors in ordinary memory, so all that lies between its
// nodes stays on the device. A new kind of accelerator, such as a vendor's library, is one more
// Driver in drivers.cpp.
#pragma once

#include <array>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "backends/backend.h"
#include "base/error.h"

namespace twite {

// The values are those of twite_device_kind. kSoftware is a driver that computes on the CPU.
enum class DeviceKind : uint8_t { kGpu, kDsp, kNpu, kSoftware, kOther };
inline constexpr std::array kDeviceKindNames = {"gpu", "dsp", "npu", "software", "other"};

struct DeviceInfo {
  std::string name;  // No two of one driver have the same.
  DeviceKind kind = DeviceKind::kOther;
  std::string driver;  // For people, and it changes whenever the driver does.
};

// Thrown, from any function here, when the device cannot do its work: it is absent or lost, has no
// memory, is past a limit, or hangs. The runtime then gives the CPU's answer, and the reason.
struct DeviceFault {
  std::string reason;  // A clause that names the backend: "the vulkan device was lost".
  std::string cure;    // For the doctor. May be empty.
};

// Thrown by a part's run when one of its nodes refuses its data, as the CPU's kernel would.
struct NodeFailure {
  size_t node = 0;  // An index into Part::nodes.
  std::string reason;
};

// Nodes that run together, in order. A Reshape may be among them, but no Measure, If or Loop.
struct Part {
  const Graph& graph;
  std::span<const Node> nodes;
  // The kernel's operands and results. Constants are not among them: it takes those in itself.
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
};

// What one run cost, beside its time.
struct Traffic {
  uint64_t dispatches = 0;
  uint64_t bytes_moved = 0;  // To the device and back.
};

class PartStep : public Step {
 public:
  virtual Traffic traffic() const = 0;

  // After a run that was timed: the seconds of each node. Empty where the device does not tell.
  virtual std::span<const double> node_seconds() const { return {}; }
};

// It keeps alive what it needs of its accelerator. Many threads may each bind and run a step.
class PartKernel : public Kernel {
 public:
  // For reports, as Kernel::name() and twite_step's precision are. Not asked of a Reshape.
  struct Code {
    std::string kernel;
    std::string precision;
  };
  virtual Code code_of(size_t node) const = 0;

  virtual uint64_t weight_bytes() const = 0;

  // The sizes of the values inside follow from the context's symbols. Any of them may be empty.
  virtual std::unique_ptr<PartStep> bind_part(const BindContext& context) const = 0;
  std::unique_ptr<Step> bind(const BindContext& context) const final { return bind_part(context); }
};

// One model's use of one device. Safe to use from many threads.
class Accelerator {
 public:
  Accelerator() = default;
  Accelerator(const Accelerator&) = delete;
  Accelerator& operator=(const Accelerator&) = delete;
  virtual ~Accelerator() = default;

  // For a composite: whether it takes the primitives, although not the whole.
  virtual bool wants_pieces(const Graph& graph, const Node& node) const = 0;

  // For each node, why it cannot run here, or nothing if it can: "vulkan has no top_k". It may
  // throw MissingFacts, to be asked again with the inputs' sizes known.
  virtual std::vector<std::string> refusals(const Graph& graph) const = 0;

  virtual std::unique_ptr<PartKernel> compile(const Part& part,
                                              const CompileContext& context) const = 0;
};

// twite.h explains the fields.
struct DeviceOptions {
  Precision precision = Precision::kF32;
  std::string cache_folder;  // It may not exist yet. Empty if nothing is to be kept.
  int64_t patience_ns = 0;   // How long any one wait for the driver may last.
};

struct Driver {
  const char* name;  // "vulkan"

  // Whether a software device serves a caller who names this backend and no device.
  bool settles_for_software;

  // The best comes first. Instead of an empty list, it throws.
  std::vector<DeviceInfo> (*devices)(const DeviceOptions& options,
                                     const Cancellation& cancellation);

  std::shared_ptr<const Accelerator> (*open)(const DeviceInfo& device, const DeviceOptions& options,
                                             const Cancellation& cancellation);
};

// Those of this build, in the order in which `auto` tries them.
std::span<const Driver> built_drivers();

}  // namespace twite
