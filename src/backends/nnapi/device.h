// Every call into NNAPI. Any may hang, so all but those that free are made on a driver thread.
#pragma once

#include "backends/accelerator.h"
#include "backends/nnapi/sketch.h"

namespace twite::nnapi {

struct Device {
  std::shared_ptr<const Api> api;
  const DeviceHandle* handle = nullptr;
  DeviceInfo info;
  int level = 0;  // Its feature level, from 1 on.
};

// In NNAPI's order.
std::vector<Device> find_devices();

// A sketch, as one device holds it.
class DeviceModel {
 public:
  DeviceModel(Device device, Sketch sketch, bool relaxed);
  DeviceModel(const DeviceModel&) = delete;
  DeviceModel& operator=(const DeviceModel&) = delete;
  ~DeviceModel();

  const Sketch& sketch() const { return sketch_; }

  // Call one of these two, once. The first says for each operation whether the device takes it.
  std::unique_ptr<bool[]> ask();
  void compile(const std::string& cache_folder);

  // The buffers are those of the sketch's inputs and then of its outputs. Safe from many threads.
  void compute(std::span<const Buffer> buffers) const;

 private:
  void build();
  std::array<uint64_t, 4> cache_token() const;

  Device device_;
  Sketch sketch_;  // NNAPI points into its constants for as long as the model lives.
  bool relaxed_;   // Whether float32 may be computed as float16.
  ModelHandle* model_ = nullptr;
  CompilationHandle* compilation_ = nullptr;
};

}  // namespace twite::nnapi
