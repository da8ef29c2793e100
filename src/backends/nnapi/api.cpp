#include "backends/nnapi/api.h"

#include "backends/accelerator.h"
#include "backends/reach.h"

namespace twite::nnapi {
namespace {

// By result code.
constexpr std::array kResultNames = {
    "NO_ERROR",
    "OUT_OF_MEMORY",
    "INCOMPLETE",
    "UNEXPECTED_NULL",
    "BAD_DATA",
    "OP_FAILED",
    "BAD_STATE",
    "UNMAPPABLE",
    "OUTPUT_INSUFFICIENT_SIZE",
    "UNAVAILABLE_DEVICE",
    "MISSED_DEADLINE_TRANSIENT",
    "MISSED_DEADLINE_PERSISTENT",
    "RESOURCE_EXHAUSTED_TRANSIENT",
    "RESOURCE_EXHAUSTED_PERSISTENT",
    "DEAD_OBJECT",
};

constexpr const char* kPrefix = "ANeuralNetworks";
constexpr const char* kCure = "use the cpu or the vulkan backend";

}  // namespace

os::Library open_library() {
  require_libraries("nnapi");
  const os::Library library("libneuralnetworks.so");
  if (!library.is_open()) {
    throw DeviceFault{
        "the nnapi backend needs Android's libneuralnetworks.so, which this system lacks", kCure};
  }
  return library;
}

Entry::Entry(const os::Library& library, const char* name)
    : name_(name), address_(library.find<void (*)()>(str(kPrefix, name).c_str())) {
  if (address_ != nullptr) return;
  throw DeviceFault{str("the nnapi library lacks ", kPrefix, name,
                        ": before Android 10 it cannot be held to one device, and may use its own "
                        "CPU fallback"),
                    kCure};
}

void Entry::check(int result) const {
  if (result == 0) return;
  const auto index = static_cast<size_t>(result);
  throw DeviceFault{
      str("the nnapi driver failed with ",
          index < kResultNames.size() ? str(kResultNames[index]) : str("error ", result), " in ",
          kPrefix, name_),
      kCure};
}

}  // namespace twite::nnapi
