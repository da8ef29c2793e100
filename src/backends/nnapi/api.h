// The part of Android's Neural Networks API that Twite calls, declared from the NDK's reference and
// found at run time. All of it is there from API 29 on.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/libraries.h"

namespace twite::nnapi {

inline constexpr const char* kBackend = "nnapi";

// NNAPI's own objects.
struct DeviceHandle;
struct ModelHandle;
struct CompilationHandle;
struct ExecutionHandle;

enum class OperandCode : int32_t {
  kFloat = 0,
  kInt = 1,
  kFloatTensor = 3,
  kIntTensor = 4,
  kUnsignedTensor = 5,
  kBool = 6,
  kPerChannelTensor = 11,
  kSignedTensor = 14,
};

struct OperandType {
  OperandCode code;
  uint32_t rank;
  const uint32_t* sizes;
  float scale;
  int32_t zero_point;
};

struct ChannelScales {
  uint32_t axis;
  uint32_t count;
  const float* scales;
};

// Making one, and calling one, throw DeviceFault.
class Entry {
 public:
  Entry(const os::Library& library, const char* name);  // What follows "ANeuralNetworks".

 protected:
  void check(int result) const;

  const char* name_;
  void (*address_)();
};

template <class... Args>
struct Function : Entry {
  using Entry::Entry;
  void operator()(Args... args) const {
    check(reinterpret_cast<int (*)(Args...)>(address_)(args...));
  }
};

template <class Handle>
struct Release : Entry {
  using Entry::Entry;
  void operator()(Handle* handle) const { reinterpret_cast<void (*)(Handle*)>(address_)(handle); }
};

os::Library open_library();

// ANeuralNetworksCompilation_create is left out on purpose: it may choose NNAPI's CPU fallback.
struct Api {
  using Device = const DeviceHandle*;
  using Ids = const uint32_t*;

  os::Library library = open_library();

  Function<uint32_t*> device_count{library, "_getDeviceCount"};
  Function<uint32_t, DeviceHandle**> device{library, "_getDevice"};
  Function<Device, const char**> device_name{library, "Device_getName"};
  Function<Device, const char**> device_version{library, "Device_getVersion"};
  Function<Device, int32_t*> device_type{library, "Device_getType"};
  Function<Device, int64_t*> device_level{library, "Device_getFeatureLevel"};

  Function<ModelHandle**> create_model{library, "Model_create"};
  Function<ModelHandle*, const OperandType*> add_operand{library, "Model_addOperand"};
  Function<ModelHandle*, int32_t, const void*, size_t> set_value{library, "Model_setOperandValue"};
  Function<ModelHandle*, int32_t, const ChannelScales*> set_scales{
      library, "Model_setOperandSymmPerChannelQuantParams"};
  Function<ModelHandle*, int32_t, uint32_t, Ids, uint32_t, Ids> add_operation{library,
                                                                              "Model_addOperation"};
  Function<ModelHandle*, uint32_t, Ids, uint32_t, Ids> set_ports{library,
                                                                 "Model_identifyInputsAndOutputs"};
  Function<ModelHandle*, bool> relax{library, "Model_relaxComputationFloat32toFloat16"};
  Function<ModelHandle*> finish_model{library, "Model_finish"};
  Function<const ModelHandle*, const Device*, uint32_t, bool*> supported{
      library, "Model_getSupportedOperationsForDevices"};
  Release<ModelHandle> free_model{library, "Model_free"};

  Function<ModelHandle*, const Device*, uint32_t, CompilationHandle**> create_compilation{
      library, "Compilation_createForDevices"};
  Function<CompilationHandle*, const char*, const uint8_t*> set_caching{library,
                                                                        "Compilation_setCaching"};
  Function<CompilationHandle*> finish_compilation{library, "Compilation_finish"};
  Release<CompilationHandle> free_compilation{library, "Compilation_free"};

  Function<CompilationHandle*, ExecutionHandle**> create_execution{library, "Execution_create"};
  Function<ExecutionHandle*, int32_t, const OperandType*, const void*, size_t> set_input{
      library, "Execution_setInput"};
  Function<ExecutionHandle*, int32_t, const OperandType*, void*, size_t> set_output{
      library, "Execution_setOutput"};
  Function<ExecutionHandle*> compute{library, "Execution_compute"};
  Release<ExecutionHandle> free_execution{library, "Execution_free"};
};

}  // namespace twite::nnapi
