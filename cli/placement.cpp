#include "placement.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "system.h"
#include "text.h"

namespace twite::cli {
namespace {

nlohmann::ordered_json text_to_json(const std::optional<std::string>& text) {
  return text ? nlohmann::ordered_json(*text) : nlohmann::ordered_json();
}

// Gives its type and shape in words, or nothing if it needs too much memory.
std::optional<std::string> set_zeros(const Spec& spec, Tensors& inputs) {
  constexpr double kMostBytes = 1 << 30;
  std::vector<int64_t> shape = spec.shape;
  double bytes = twite_dtype_bits(static_cast<twite_dtype>(spec.dtype)) / 8.0;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] < 0) shape[axis] = std::max<int64_t>(spec.min_sizes[axis], 1);
    bytes *= static_cast<double>(shape[axis]);
  }
  if (!(bytes <= kMostBytes)) return std::nullopt;
  const std::vector<char> zeros(static_cast<size_t>(bytes));
  inputs.set(spec.name, spec.dtype, shape, zeros.data(), zeros.size());
  return describe(spec.dtype, shape);
}

}  // namespace

nlohmann::ordered_json device_to_json(const std::optional<Device>& device) {
  if (!device) return {};
  return {{"backend", device->backend},
          {"name", device->name},
          {"kind", name_of(device->kind)},
          {"driver", device->driver}};
}

nlohmann::ordered_json placement_to_json(const Report& placement) {
  auto steps = nlohmann::ordered_json::array();
  for (const Step& step : placement.steps) {
    steps.push_back({{"name", step.name},
                     {"op", step.op},
                     {"backend", step.backend},
                     {"kernel", step.kernel},
                     {"precision", step.precision},
                     {"fallback", text_to_json(step.fallback)},
                     {"output", step.output}});
  }
  return {{"backend", placement.backend},
          {"device", device_to_json(placement.device)},
          {"fallback", text_to_json(placement.fallback)},
          {"choice", text_to_json(placement.choice)},
          {"steps", steps},
          {"weight_bytes", placement.weight_bytes}};
}

std::string rehearse(const Model& model) {
  const std::string advice = "`twite run --profile` shows the placement for real inputs";
  std::vector<std::string> types;
  try {
    Tensors inputs;
    for (const Spec& spec : model.inputs()) {
      if (spec.optional) continue;
      const std::optional<std::string> type = set_zeros(spec, inputs);
      if (!type) return "input " + quote(spec.name) + " is too large to make up; " + advice;
      types.push_back(*type);
    }
    model.run(inputs);
  } catch (const Error& error) {
    const std::string message = error.what();
    return "a run on made-up inputs failed: " + message.substr(0, message.find('\n')) + "; " +
           advice;
  }
  model.await_backend();
  return "this is after a run on made-up inputs: " + abridge(types);
}

void warn_of_fallback(const Report& placement, const Options& options) {
  if (placement.choice) return;  // With `auto`, the CPU is as much the caller's choice as any.
  std::string warning;
  if (placement.fallback) {
    const std::string used = options.backend == Backend::kCpu ? "f32" : placement.backend;
    warning = *placement.fallback + ", so " + used + " was used";
  } else {
    const auto fell_back = [](const Step& step) { return step.fallback.has_value(); };
    const auto count = static_cast<size_t>(std::ranges::count_if(placement.steps, fell_back));
    if (count == 0) return;
    warning = "cpu was used for " + count_of(count, "step") +
              format(" of %zu", placement.steps.size()) + ", and `twite inspect --backend " +
              placement.backend + "` says why";
  }
  print("twite: " + printable(warning) + "; --strict makes that an error\n", stderr);
}

}  // namespace twite::cli
