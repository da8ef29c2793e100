#include "backends/nnapi/device.h"

#include "base/cache_files.h"
#include "base/hash.h"

namespace twite::nnapi {
namespace {

// NNAPI calls both a DSP and an NPU an accelerator, so only the name can tell them apart.
DeviceKind kind_of(int32_t type, std::string name) {
  constexpr int32_t kCpu = 2;
  constexpr int32_t kGpu = 3;
  constexpr int32_t kAccelerator = 4;
  if (type == kCpu || name == "nnapi-reference") return DeviceKind::kSoftware;
  if (type != kAccelerator) return type == kGpu ? DeviceKind::kGpu : DeviceKind::kOther;
  for (char& letter : name) letter |= 32;
  const bool dsp = name.find("dsp") != name.npos || name.find("hexagon") != name.npos;
  return dsp ? DeviceKind::kDsp : DeviceKind::kNpu;
}

// The codes of levels 1 to 5 are Android's API levels, and later ones are a million more.
int level_of(int64_t code) { return static_cast<int>(code > 1'000'000 ? code % 1000 : code - 26); }

}  // namespace

std::vector<Device> find_devices() {
  const auto api = std::make_shared<const Api>();
  uint32_t count = 0;
  api->device_count(&count);
  std::vector<Device> devices(count);
  for (uint32_t i = 0; i < count; ++i) {
    DeviceHandle* handle = nullptr;
    const char* name = "";
    const char* version = "";
    int32_t type = 0;
    int64_t level = 0;
    api->device(i, &handle);
    api->device_name(handle, &name);
    api->device_version(handle, &version);
    api->device_type(handle, &type);
    api->device_level(handle, &level);
    Device& device = devices[i];
    device.api = api;
    device.handle = handle;
    device.level = level_of(level);
    device.info.name = name;
    device.info.kind = kind_of(type, name);
    device.info.driver = str(printable(version), ", feature level ", device.level);
  }
  return devices;
}

DeviceModel::DeviceModel(Device device, Sketch sketch, bool relaxed)
    : device_(std::move(device)), sketch_(std::move(sketch)), relaxed_(relaxed) {}

DeviceModel::~DeviceModel() {
  if (compilation_ != nullptr) device_.api->free_compilation(compilation_);
  if (model_ != nullptr) device_.api->free_model(model_);
}

void DeviceModel::build() {
  const Api& api = *device_.api;
  api.create_model(&model_);
  int32_t index = 0;
  for (const Operand& operand : sketch_.operands) {
    std::array<uint32_t, 4> sizes{};
    std::ranges::copy(operand.shape, sizes.begin());
    const OperandType type{operand.code, static_cast<uint32_t>(operand.shape.size()),
                           operand.shape.empty() ? nullptr : sizes.data(), operand.coding.scale,
                           operand.coding.zero_point};
    api.add_operand(model_, &type);
    if (operand.code == OperandCode::kPerChannelTensor) {
      const ChannelScales scales{operand.channel_axis, sizes[operand.channel_axis],
                                 operand.scales.as<float>()};
      api.set_scales(model_, index, &scales);
    }
    if (operand.data) api.set_value(model_, index, operand.data->data(), operand.data->size());
    ++index;
  }
  for (const Operation& operation : sketch_.operations) {
    api.add_operation(model_, static_cast<int32_t>(operation.code),
                      static_cast<uint32_t>(operation.inputs.size()), operation.inputs.data(), 1,
                      &operation.output);
  }
  std::vector<Id> ports;
  for (const Terminal& input : sketch_.inputs) ports.push_back(input.operand);
  for (const Terminal& output : sketch_.outputs) ports.push_back(output.operand);
  const auto inputs = static_cast<uint32_t>(sketch_.inputs.size());
  api.set_ports(model_, inputs, ports.data(), static_cast<uint32_t>(sketch_.outputs.size()),
                ports.data() + inputs);
  if (relaxed_) api.relax(model_, true);
  api.finish_model(model_);
}

std::unique_ptr<bool[]> DeviceModel::ask() {
  build();
  auto taken = std::make_unique<bool[]>(sketch_.operations.size());
  device_.api->supported(model_, &device_.handle, 1, taken.get());
  return taken;
}

// NNAPI trusts the token, and would run another model's code. So it covers all that NNAPI is told.
std::array<uint64_t, 4> DeviceModel::cache_token() const {
  const std::string driver = str(device_.info.name, ' ', device_.info.driver, relaxed_ ? 16 : 32);
  std::array<uint64_t, 4> token = {hash_bytes(0, driver.data(), driver.size())};
  const auto mix = [&](size_t word, const void* data, size_t bytes) {
    token[word] = hash_bytes(token[word], data, bytes);
  };
  for (const Operand& operand : sketch_.operands) {
    mix(1, &operand.code, sizeof(operand.code));
    mix(1, operand.shape.data(), sizeof(int64_t) * operand.shape.size());
    mix(1, &operand.coding, sizeof(operand.coding));
    mix(1, operand.scales.data(), operand.scales.bytes());
    mix(2, operand.data ? operand.data->data() : nullptr, operand.data ? operand.data->size() : 0);
  }
  for (const Operation& operation : sketch_.operations) {
    mix(3, &operation.code, sizeof(operation.code));
    mix(3, operation.inputs.data(), sizeof(Id) * operation.inputs.size());
    mix(3, &operation.output, sizeof(Id));
  }
  for (const Terminal& input : sketch_.inputs) mix(1, &input.operand, sizeof(Id));
  for (const Terminal& output : sketch_.outputs) mix(3, &output.operand, sizeof(Id));
  return token;
}

void DeviceModel::compile(const std::string& cache_folder) {
  const Api& api = *device_.api;
  build();
  api.create_compilation(model_, &device_.handle, 1, &compilation_);
  if (!cache_folder.empty()) {
    const std::string folder = str(cache_folder, "/nnapi");
    make_folders(folder);
    api.set_caching(compilation_, folder.c_str(),
                    reinterpret_cast<const uint8_t*>(cache_token().data()));
  }
  api.finish_compilation(compilation_);
}

void DeviceModel::compute(std::span<const Buffer> buffers) const {
  const Api& api = *device_.api;
  ExecutionHandle* execution = nullptr;
  api.create_execution(compilation_, &execution);
  const std::unique_ptr<ExecutionHandle, const Release<ExecutionHandle>&> owner(execution,
                                                                                api.free_execution);
  const auto inputs = static_cast<int32_t>(sketch_.inputs.size());
  int32_t index = 0;
  for (const Buffer& buffer : buffers) {
    if (index < inputs) {
      api.set_input(execution, index, nullptr, buffer.data(), buffer.size());
    } else {
      api.set_output(execution, index - inputs, nullptr, buffer.data(), buffer.size());
    }
    ++index;
  }
  api.compute(execution);
}

}  // namespace twite::nnapi
