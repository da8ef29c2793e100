// The functions of NeuralNetworks.h, with the order of calls and the lifetimes that it lays down.
#include <algorithm>
#include <atomic>
#include <chrono>
#include <cmath>
#include <fstream>
#include <functional>
#include <string_view>
#include <thread>

#include "double.h"

namespace nnapi_double {
namespace {

std::atomic<int> live_objects{0};

struct Counted {
  Counted() { ++live_objects; }
  Counted(const Counted&) = delete;
  Counted& operator=(const Counted&) = delete;
  ~Counted() { --live_objects; }

  std::atomic<int> users{0};
  bool finished = false;
};

struct Model : Counted {
  std::vector<Operand> operands;
  std::vector<Operation> operations;
  std::vector<uint32_t> inputs;
  std::vector<uint32_t> outputs;
  bool relaxed = false;
  size_t digest = 0;
};

using Bytes = std::vector<char>;

struct Compilation : Counted {
  Model* model = nullptr;
  const Device* device = nullptr;
  std::string cache_file;
  std::vector<Bytes> recalled;
};

struct Execution : Counted {
  Compilation* compilation = nullptr;
  std::vector<const void*> inputs;
  std::vector<void*> outputs;
};

struct OperandType {
  int32_t type;
  uint32_t dimension_count;
  const uint32_t* dimensions;
  float scale;
  int32_t zero_point;
};

struct PerChannelParams {
  uint32_t channel_dim;
  uint32_t scale_count;
  const float* scales;
};

int call(const std::string& function, const std::function<void()>& body) {
  const std::string name = function.substr(std::string_view("ANeuralNetworks").size());
  if (const int fault = injected_fault(name)) return fault;
  try {
    body();
    return 0;
  } catch (const Violation& violation) {
    log("violation in " + name + ": " + violation.rule);
    return violation.result;
  }
}

template <class Object>
Object& in_state(Object* object, bool finished) {
  require(object != nullptr, "a null object", kUnexpectedNull);
  require(object->finished == finished, finished ? "it is not finished" : "it is finished already",
          kBadState);
  return *object;
}

Operand& operand_of(Model* model, uint32_t index) {
  require(index < in_state(model, false).operands.size(), "no such operand");
  return model->operands[index];
}

// The runtime knows what its newest device does.
int runtime_level() {
  int level = 3;
  for (const Device& device : devices()) level = std::max(level, device.level);
  return level;
}

bool takes(const Device& device, const Model& model, const Operation& operation) {
  const bool floats = !model.operands[operation.inputs[0]].is_quantized() ||
                      !model.operands[operation.output].is_quantized();
  return check_operation(model.operands, operation) <= device.level &&
         std::ranges::count(device.lacks, name_of(operation.code)) == 0 &&
         !(floats && std::ranges::count(device.lacks, "floats") != 0);
}

size_t digest_of(const Model& model) {
  size_t digest = model.relaxed ? 1 : 0;
  const auto mix = [&](const void* data, size_t bytes) {
    digest = digest * 31 + std::hash<std::string_view>()({static_cast<const char*>(data), bytes});
  };
  for (const Operand& operand : model.operands) {
    mix(operand.sizes.data(), 4 * operand.sizes.size());
    mix(operand.scales.data(), 4 * operand.scales.size());
    mix(&operand.scale, 4);
    mix(&operand.zero_point, 4);
    if (operand.data() != nullptr) mix(operand.data(), operand.bytes());
  }
  for (const Operation& operation : model.operations) mix(&operation.code, 4);
  return digest;
}

// With no `tensors` it gives only the sizes.
Array perform(const Model& model, const Operation& operation, const void* const* tensors) {
  const std::string name = name_of(operation.code);
  std::vector<Array> in;
  for (const uint32_t index : operation.inputs) {
    const Operand& operand = model.operands[index];
    const bool parameter = operand.sizes.empty() || operand.type == kTensorInt32;
    const void* data = tensors != nullptr ? tensors[index] : parameter ? operand.data() : nullptr;
    in.push_back(data != nullptr ? decode(operand, data) : Array{operand.sizes, {}});
  }
  const Operand& x = model.operands[operation.inputs[0]];
  if (tensors != nullptr && x.is_quantized()) {
    if (name == "PAD_V2") in[2].values[0] = (in[2].values[0] - x.zero_point) * x.scale;
    if (name.ends_with("CONV_2D") || name == "FULLY_CONNECTED") {
      const Operand& filter = model.operands[operation.inputs[1]];
      for (size_t i = 0; i < in[2].values.size(); ++i) {
        in[2].values[i] *= x.scale * (filter.scales.empty() ? filter.scale : filter.scales[i]);
      }
    }
  }
  return evaluate(name, in);
}

// The double wants the operations in an order in which they can run.
void check_model(const Model& model) {
  require(!model.inputs.empty() && !model.outputs.empty(), "a model has an input and an output");
  std::vector<int> sources(model.operands.size());
  for (const uint32_t index : model.inputs) ++sources[index];
  for (size_t i = 0; i < sources.size(); ++i) {
    const Operand& operand = model.operands[i];
    if (operand.data() != nullptr) ++sources[i];
    require(operand.type != kPerChannel || !operand.scales.empty(), "its scales were never set");
  }
  for (const uint32_t index : model.outputs) {
    require(sources[index] == 0, "an output is an input or a constant");
    require(std::ranges::count(model.outputs, index) == 1, "an output is named twice");
  }
  for (const Operation& operation : model.operations) {
    for (const uint32_t index : operation.inputs) require(sources[index] > 0, "an input is unset");
    ++sources[operation.output];
    require(perform(model, operation, nullptr).sizes == model.operands[operation.output].sizes,
            "the output has the wrong sizes");
  }
  for (const int count : sources) require(count == 1, "an operand has just one source");
}

// To 11 bits, as float16 has.
float relax(float value) {
  int exponent = 0;
  const float fraction = std::frexp(value, &exponent);
  return std::ldexp(std::nearbyint(fraction * 2048), exponent - 11);
}

std::vector<Bytes> run(const Model& model, const std::vector<const void*>& inputs) {
  require(digest_of(model) == model.digest, "a constant was changed or freed", kOpFailed);
  std::vector<Bytes> results(model.operands.size());
  std::vector<const void*> tensors;
  for (const Operand& operand : model.operands) tensors.push_back(operand.data());
  for (size_t i = 0; i < inputs.size(); ++i) tensors[model.inputs[i]] = inputs[i];
  const bool wrong = is_set("wrong");
  for (const Operation& operation : model.operations) {
    Array y = perform(model, operation, tensors.data());
    const Operand& operand = model.operands[operation.output];
    for (float& value : y.values) {
      if (model.relaxed && !operand.is_quantized()) value = relax(value);
      if (wrong) value *= 1.5F;
    }
    results[operation.output].resize(operand.bytes());
    encode(operand, y, results[operation.output].data());
    tensors[operation.output] = results[operation.output].data();
  }
  std::vector<Bytes> outputs;
  for (const uint32_t index : model.outputs) outputs.push_back(results[index]);
  return outputs;
}

void use_cache(const Compilation& compilation) {
  size_t digest = 0;
  if (std::ifstream(compilation.cache_file) >> digest) {
    require(digest == compilation.model->digest, "another model has this cache token");
    log("cache hit");
  } else if (std::ofstream(compilation.cache_file) << compilation.model->digest) {
    log("cache miss");
  }
}

void check_port(Execution* execution, bool input, int32_t index, const void* buffer,
                size_t length) {
  const Model& model = *in_state(execution, false).compilation->model;
  const std::vector<uint32_t>& ports = input ? model.inputs : model.outputs;
  require(static_cast<size_t>(index) < ports.size(), "no such input or output");
  require(buffer != nullptr && length == model.operands[ports[index]].bytes(), "wrong length");
}

}  // namespace

NNAPI_DOUBLE_EXPORT int nnapi_double_live_objects() { return live_objects; }

NNAPI_DOUBLE_EXPORT int ANeuralNetworks_getDeviceCount(uint32_t* count) {
  return call(__func__, [&] { *count = devices().size(); });
}

NNAPI_DOUBLE_EXPORT int ANeuralNetworks_getDevice(uint32_t index, const Device** device) {
  return call(__func__, [&] {
    const std::vector<Device>& all = devices();
    require(index < all.size(), "no such device");
    *device = &all[index];
  });
}

NNAPI_DOUBLE_EXPORT int ANeuralNetworksDevice_getName(const Device* device, const char** name) {
  return call(__func__, [&] { *name = device->name.c_str(); });
}

NNAPI_DOUBLE_EXPORT int ANeuralNetworksDevice_getVersion(const Device*, const char** version) {
  return call(__func__, [&] { *version = driver_version(); });
}

NNAPI_DOUBLE_EXPORT int ANeuralNetworksDevice_getType(const Device* device, int32_t* type) {
  return call(__func__, [&] { *type = device->type; });
}

NNAPI_DOUBLE_EXPORT int ANeuralNetworksDevice_getFeatureLevel(const Device* device, int64_t* code) {
  return call(__func__, [&] { *code = device->level + (device->level <= 5 ? 26 : 1'000'000); });
}

NNAPI_DOUBLE_EXPORT int ANeuralNetworksModel_create(Model** model) {
  return call(__func__, [&] { *model = new Model; });
}

NNAPI_DOUBLE_EXPORT void ANeuralNetworksModel_free(Model* model) {
  call(__func__, [&] {
    require(model == nullptr || model->users == 0, "a model must outlive its compilations");
    delete model;
  });
}

NNAPI_DOUBLE_EXPORT int ANeuralNetworksModel_addOperand(Model* model, const OperandType* type) {
  return call(__func__, [&] {
    const Operand operand{type->type,
                          {type->dimensions, type->dimensions + type->dimension_count},
                          type->scale,
                          type->zero_point};
    const bool scalar = operand.type == kFloat32 || operand.type == kInt32 || operand.type == kBool;
    require(scalar == operand.sizes.empty() && count_of(operand.sizes) > 0,
            "the sizes are unknown");
    require(operand.type != kQuant8Signed || runtime_level() >= 4, "no such type at this level");
    if (operand.is_quantized()) {
      const int zero_point = operand.zero_point + (operand.type == kQuant8 ? 0 : 128);
      require(operand.scale > 0 && zero_point >= 0 && zero_point <= 255, "no such grid");
    } else if (operand.type != kTensorInt32) {
      require(operand.scale == 0 && operand.zero_point == 0, "this type has no grid");
    }
    in_state(model, false).operands.push_back(operand);
  });
}

NNAPI_DOUBLE_EXPORT int ANeuralNetworksModel_setOperandValue(Model* model, int32_t index,
                                                             const char* buffer, size_t length) {
  return call(__func__, [&] {
    constexpr size_t kCopiedAtOnce = 128;
    Operand& operand = operand_of(model, index);
    require(buffer != nullptr && length == operand.bytes(), "wrong length");
    operand.borrowed = buffer;
    if (length <= kCopiedAtOnce) operand.copy.assign(buffer, buffer + length);
  });
}

NNAPI_DOUBLE_EXPORT int ANeuralNetworksModel_setOperandSymmPerChannelQuantParams(
    Model* model, int32_t index, const PerChannelParams* params) {
  return call(__func__, [&] {
    Operand& operand = operand_of(model, index);
    require(operand.type == kPerChannel && params->channel_dim < operand.sizes.size() &&
                operand.sizes[params->channel_dim] == static_cast<int>(params->scale_count),
            "there is a scale for each channel");
    operand.channel_axis = params->channel_dim;
    operand.scales.assign(params->scales, params->scales + params->scale_count);
    for (const float scale : operand.scales) require(scale > 0, "no such grid");
  });
}

NNAPI_DOUBLE_EXPORT int ANeuralNetworksModel_addOperation(Model* model, int32_t code,
                                                          uint32_t input_count,
                                                          const uint32_t* inputs,
                                                          uint32_t output_count,
                                                          const uint32_t* outputs) {
  return call(__func__, [&] {
    require(output_count == 1, "each of these operations has one output");
    const Operation operation{code, {inputs, inputs + input_count}, outputs[0]};
    const int level = check_operation(in_state(model, false).operands, operation);
    require(level <= runtime_level(), "no such operation at this level");
    model->operations.push_back(operation);
  });
}

NNAPI_DOUBLE_EXPORT int ANeuralNetworksModel_identifyInputsAndOutputs(Model* model,
                                                                      uint32_t input_count,
                                                                      const uint32_t* inputs,
                                                                      uint32_t output_count,
                                                                      const uint32_t* outputs) {
  return call(__func__, [&] {
    for (uint32_t i = 0; i < input_count; ++i) operand_of(model, inputs[i]);
    for (uint32_t i = 0; i < output_count; ++i) operand_of(model, outputs[i]);
    in_state(model, false).inputs.assign(inputs, inputs + input_count);
    model->outputs.assign(outputs, outputs + output_count);
  });
}

NNAPI_DOUBLE_EXPORT int ANeuralNetworksModel_relaxComputationFloat32toFloat16(Model* model,
                                                                              bool allow) {
  return call(__func__, [&] { in_state(model, false).relaxed = allow; });
}

NNAPI_DOUBLE_EXPORT int ANeuralNetworksModel_finish(Model* model) {
  return call(__func__, [&] {
    check_model(in_state(model, false));
    model->digest = digest_of(*model);
    model->finished = true;
  });
}

NNAPI_DOUBLE_EXPORT int ANeuralNetworksModel_getSupportedOperationsForDevices(
    const Model* model, const Device* const* asked, uint32_t count, bool* supported) {
  return call(__func__, [&] {
    require(count == 1, "the double works with one device");
    for (const Operation& operation : in_state(model, true).operations) {
      *supported++ = takes(**asked, *model, operation);
    }
  });
}

NNAPI_DOUBLE_EXPORT int ANeuralNetworksCompilation_create(Model*, Compilation**) {
  return call(__func__, [] { require(false, "no device is named, so the CPU may be used"); });
}

NNAPI_DOUBLE_EXPORT int ANeuralNetworksCompilation_createForDevices(Model* model,
                                                                    const Device* const* named,
                                                                    uint32_t count,
                                                                    Compilation** compilation) {
  return call(__func__, [&] {
    require(count == 1, "the double works with one device");
    ++in_state(model, true).users;
    *compilation = new Compilation;
    (*compilation)->model = model;
    (*compilation)->device = *named;
  });
}

NNAPI_DOUBLE_EXPORT int ANeuralNetworksCompilation_setCaching(Compilation* compilation,
                                                              const char* folder,
                                                              const uint8_t* token) {
  return call(__func__, [&] {
    std::string& file = in_state(compilation, false).cache_file = std::string(folder) + '/';
    for (int i = 0; i < 32; ++i) file += '-' + std::to_string(token[i]);
  });
}

NNAPI_DOUBLE_EXPORT int ANeuralNetworksCompilation_finish(Compilation* compilation) {
  return call(__func__, [&] {
    const Model& model = *in_state(compilation, false).model;
    for (const Operation& operation : model.operations) {
      require(takes(*compilation->device, model, operation), "the device lacks an operation");
    }
    if (!compilation->cache_file.empty()) use_cache(*compilation);
    log("compile for " + compilation->device->name + (model.relaxed ? " relaxed" : ""));
    compilation->finished = true;
  });
}

NNAPI_DOUBLE_EXPORT void ANeuralNetworksCompilation_free(Compilation* compilation) {
  if (compilation == nullptr) return;
  call(__func__, [&] {
    require(compilation->users == 0, "a compilation must outlive its executions");
    --compilation->model->users;
    delete compilation;
  });
}

NNAPI_DOUBLE_EXPORT int ANeuralNetworksExecution_create(Compilation* compilation,
                                                        Execution** execution) {
  return call(__func__, [&] {
    ++in_state(compilation, true).users;
    *execution = new Execution;
    (*execution)->compilation = compilation;
    (*execution)->inputs.resize(compilation->model->inputs.size());
    (*execution)->outputs.resize(compilation->model->outputs.size());
  });
}

NNAPI_DOUBLE_EXPORT int ANeuralNetworksExecution_setInput(Execution* execution, int32_t index,
                                                          const OperandType*, const void* buffer,
                                                          size_t length) {
  return call(__func__, [&] {
    check_port(execution, true, index, buffer, length);
    execution->inputs[index] = buffer;
  });
}

NNAPI_DOUBLE_EXPORT int ANeuralNetworksExecution_setOutput(Execution* execution, int32_t index,
                                                           const OperandType*, void* buffer,
                                                           size_t length) {
  return call(__func__, [&] {
    check_port(execution, false, index, buffer, length);
    execution->outputs[index] = buffer;
  });
}

NNAPI_DOUBLE_EXPORT int ANeuralNetworksExecution_compute(Execution* execution) {
  return call(__func__, [&] {
    Compilation& compilation = *in_state(execution, false).compilation;
    for (const void* input : execution->inputs) require(input != nullptr, "an input is unset");
    for (const void* output : execution->outputs) require(output != nullptr, "an output is unset");
    execution->finished = true;
    const bool recalls = is_set("recall");
    const std::vector<Bytes> results = recalls && !compilation.recalled.empty()
                                           ? compilation.recalled
                                           : run(*compilation.model, execution->inputs);
    if (recalls) compilation.recalled = results;
    if (is_set("slow")) std::this_thread::sleep_for(std::chrono::milliseconds(50));
    for (size_t i = 0; i < results.size(); ++i) {
      std::ranges::copy(results[i], static_cast<char*>(execution->outputs[i]));
    }
    log("compute on " + compilation.device->name);
  });
}

NNAPI_DOUBLE_EXPORT void ANeuralNetworksExecution_free(Execution* execution) {
  if (execution != nullptr) --execution->compilation->users;
  delete execution;
}

}  // namespace nnapi_double
