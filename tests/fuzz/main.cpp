// libFuzzer's entry points. `twite_fuzz --target=NAME` picks a target, and `--list` names them all.

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "harness.h"
#include "mutators.h"
#include "targets.h"

namespace twite::fuzz {
namespace {

void mutate_checkpoint(std::string& input, Chance& chance) {
  if (input.empty() || chance.below(500) == 0) input = example_checkpoint(chance.below(1000));
  mutate_safetensors(input, chance);
}

// A model or its weights: ExecuTorch marks both, and ONNX's weights seldom parse as a message.
void mutate_either_format(std::string& input, Chance& chance) {
  const bool is_flatbuffer = input.size() > 6 && input[5] == 'T';
  (is_flatbuffer ? mutate_words : mutate_protobuf)(input, chance);
}

struct Target {
  const char* name;
  void (*run)(std::string_view input);
  Mutator mutate;
};

constexpr Target kTargets[] = {
    {"protobuf", read_protobuf, mutate_bytes},
    {"flatbuffers", read_flatbuffer, mutate_words},
    {"json", read_json, mutate_bytes},
    {"zip", read_zip, mutate_bytes},
    {"onnx", use_model, mutate_protobuf},
    {"tflite", use_model, mutate_words},
    {"pt2", use_model, mutate_json},
    {"pte", use_model, mutate_words},
    {"caffe2", use_pair, mutate_protobuf},
    {"checkpoints", use_checkpoint, mutate_checkpoint},
    {"arrays", read_arrays, mutate_bytes},
    {"csv", read_csv, mutate_bytes},
    {"doctor", examine_library, mutate_words},
    {"calls", make_calls, mutate_bytes},
    {"data_files", use_model_with_data, mutate_either_format},
};

const Target* chosen = nullptr;

}  // namespace
}  // namespace twite::fuzz

using namespace twite::fuzz;

// libFuzzer leaves alone the arguments that start with two dashes.
extern "C" int LLVMFuzzerInitialize(const int* argc, char*** argv) {
  for (int i = 1; i < *argc; ++i) {
    const std::string_view argument = (*argv)[i];
    for (const Target& target : kTargets) {
      if (argument == "--list") std::puts(target.name);
      if (argument == std::string("--target=") + target.name) chosen = &target;
    }
    if (argument == "--list") std::exit(0);
  }
  if (chosen == nullptr) {
    std::fputs("Give --target=NAME, with one of the names that --list prints.\n", stderr);
    std::exit(2);
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  set_small_limits();
  chosen->run({reinterpret_cast<const char*>(data), size});
  return 0;
}

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t most, unsigned seed) {
  std::string input(data, data + size);
  Chance chance(seed);
  mutate_member(input, chosen->mutate, chance);
  size = std::min(input.size(), most);
  std::copy_n(input.begin(), size, data);
  return size;
}
