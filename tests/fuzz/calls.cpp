// Sequences of C calls. The input picks each function from all that the headers declare.

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "call_arguments.h"
#include "capi/onnx_bytes.h"
#include "targets.h"

namespace twite::fuzz {
namespace {

using Call = std::function<void(World&)>;

// ---- Sound objects to start from

const std::string& model_file(unsigned choice) {
  static const std::string files[] = {onnx_bytes::perceptron(3, 2), onnx_bytes::binary("Div"),
                                      onnx_bytes::idle_loop()};
  return files[choice % std::size(files)];
}

template <class T, class... Parameters, class... Arguments>
T* made_by(twite_status (*make)(Parameters...), Arguments... arguments) {
  T* handle = nullptr;
  succeeded(make(arguments..., &handle));
  return handle;
}

template <class T>
void set_maker(T* (*make)(World&)) {
  World::ways()[typeid(T*)].make = make;
}

twite_tensors* fitting_inputs(World& world) {
  auto* inputs = made_by<twite_tensors>(twite_tensors_create);
  set_inputs(sound_handle<twite_model>(world), world.bytes.ConsumeIntegral<uint8_t>() + 2, inputs);
  return inputs;
}

void set_makers() {
  set_maker(+[](World& world) {
    const std::string& file = model_file(world.below(256));
    return made_by<twite_model>(twite_model_load_memory, file.data(), file.size(), nullptr);
  });
  set_maker(fitting_inputs);
  set_maker(+[](World& world) {
    const auto options = own(twite_trainer_options_destroy, twite_trainer_options_create);
    twite_trainer_options_set_loss(options.get(), TWITE_LOSS_MSE);
    return made_by<twite_trainer>(twite_trainer_create, sound_handle<twite_model>(world),
                                  options.get());
  });
  set_maker(+[](World& world) {
    return made_by<twite_agent>(
        world.below(2) == 0 ? twite_agent_create_tabular : twite_agent_create_dqn, 3, 3,
        sound_handle<twite_agent_options>(world));
  });
  set_maker(+[](World& world) {
    static constexpr const char* kPair[] = {"x", "y"};
    return made_by<twite_state>(twite_state_create, sound_handle<twite_model>(world), kPair,
                                kPair + 1, world.below(2));
  });
  set_maker(+[](World& world) {
    static constexpr int64_t kShape[] = {3, 4, 4};
    return made_by<twite_network>(twite_network_create, kShape, 1 + world.below(3));
  });
  set_maker(+[](World& /*world*/) {
    return made_by<twite_image_converter>(twite_image_converter_create, 4, 4);
  });
  set_maker(+[](World& world) {
    auto* pixels = made_by<twite_pixels>(twite_pixels_create);
    twite_pixels_set_packed(pixels, TWITE_PIXEL_RGB, 5, 3, world.array<uint8_t>(45), 45, 0);
    return pixels;
  });
}

// ---- Long work is given the deadline

template <class T>
void hurry(World& /*world*/, T /*argument*/) {}

template <class Options>
void hurry(World& world, const Options*& options,
           twite_status (*set_token)(Options*, const twite_cancel_token*)) {
  if (options == nullptr) options = sound_handle<Options>(world);
  set_token(const_cast<Options*>(options), world.deadline.get());
}

void hurry(World& world, const twite_run_options*& options) {
  hurry(world, options, twite_run_options_set_cancel_token);
}
void hurry(World& world, const twite_fit_options*& options) {
  hurry(world, options, twite_fit_options_set_cancel_token);
}
void hurry(World& world, const twite_diff_options*& options) {
  hurry(world, options, twite_diff_options_set_cancel_token);
}
void hurry(World& world, const twite_benchmark_options*& options) {
  hurry(world, options, twite_benchmark_options_set_cancel_token);
  twite_benchmark_options_set_runs(const_cast<twite_benchmark_options*>(options), 3);
  twite_benchmark_options_set_warmup(const_cast<twite_benchmark_options*>(options), 1);
}

// ---- Any function, by its type

template <class T>
void keep(World& /*world*/, T /*argument*/) {}

template <Handle T>
  requires(!std::is_const_v<T>)
void keep(World& world, T** result) {
  if (result != nullptr && *result != nullptr) world.handles<T>().push_back(*result);
}

template <class Result, class... Parameters>
Call call_of(Result (*function)(Parameters...)) {
  return [function](World& world) {
    auto arguments = any_arguments<Parameters...>(world);
    std::apply([&](auto&... each) { (hurry(world, each), ...); }, arguments);
    const Result result = std::apply(function, arguments);
    if constexpr (std::is_same_v<Result, twite_status>) succeeded(result);
    std::apply([&](auto... each) { (keep(world, each), ...); }, arguments);
  };
}

template <Handle T>
  requires(!std::is_const_v<T>)
Call call_of(twite_status (*create)(T**)) {
  World::ways()[typeid(T*)].make = [create](World& /*world*/) { return made_by<T>(create); };
  return call_of<twite_status, T**>(create);
}

template <class T>
Call call_of(void (*destroy)(T*)) {
  World::ways()[typeid(T*)].destroy = [destroy](void* handle) { destroy(static_cast<T*>(handle)); };
  return [destroy](World& world) {
    T* handle = any_argument<T*>(world, 1);
    std::erase(world.handles<T>(), handle);
    // These two must outlive the runs whose options name them.
    for (void* each : world.handles<twite_run_options>()) {
      auto* options = static_cast<twite_run_options*>(each);
      if (std::is_same_v<T, twite_state>) twite_run_options_set_state(options, nullptr);
      if (std::is_same_v<T, twite_report>) twite_run_options_set_profile(options, nullptr);
    }
    destroy(handle);
  };
}

// It takes a description, which only the library makes. touch() calls it.
Call call_of(twite_status (* /*to_floats*/)(const twite_tensor*, float*, size_t)) {
  return [](World& world) { touch(sound_handle<twite_tensors>(world)); };
}

// ---- Functions whose types do not tell all

void load_descriptor(World& world) {
  const int file = open(world.below(2) == 0 ? "model.onnx" : "saved", O_RDONLY | O_CLOEXEC);
  const auto [offset, length, options, model] =
      any_arguments<int64_t, int64_t, const twite_options*, twite_model**>(world);
  succeeded(world.below(2) == 0
                ? twite_model_load_fd(file, offset, length, options, model)
                : twite_model_load_pair_fd(file, 0, -1, file, offset, length, options, model));
  keep(world, model);
  if (file >= 0) close(file);
}

void set_yuv420(World& world) {
  const void* planes[3];
  size_t bytes[3];
  size_t rows[3];
  size_t steps[3];
  for (int i = 0; i < 3; ++i) {
    std::tie(planes[i], bytes[i]) = any_arguments<const void*, size_t>(world);
    rows[i] = any_value<size_t>(world);
    steps[i] = any_value<size_t>(world);
  }
  const auto [pixels, encoding, width, height] =
      any_arguments<twite_pixels*, int32_t, int32_t, int32_t>(world);
  succeeded(twite_pixels_set_yuv420(pixels, encoding, width, height, planes, bytes, rows, steps));
}
Call call_of(decltype(&twite_pixels_set_yuv420) /*function*/) { return set_yuv420; }

void get_shape(World& world) {
  const auto [converter, dtype, rank] =
      any_arguments<twite_image_converter*, twite_dtype*, size_t*>(world);
  succeeded(twite_image_converter_get_shape(converter, dtype, world.array<int64_t>(4), rank));
}

void map_points(World& world) {
  const auto [converter, pixels, points, floats] =
      any_arguments<twite_image_converter*, twite_pixels*, float*, size_t>(world);
  succeeded(twite_image_converter_map_points(converter, pixels, points, floats / 2));
}

// An agent may make these updates with no token, so many would only take long.
void set_update_count(World& world) {
  succeeded(twite_agent_options_set_update_count(any_argument<twite_agent_options*>(world, 1),
                                                 std::min<int64_t>(world.integer(), 8)));
}

void learn(World& world) {
  const auto step = [](int32_t /*action*/, twite_outcome* outcome, void* state) -> int32_t {
    World& here = *static_cast<World*>(state);
    const float seen[] = {any_value<float>(here), 1, 2};
    twite_outcome_set_running(outcome, here.real(), seen, std::size(seen));
    if (here.below(4) == 1) twite_outcome_set_terminated(outcome, 1);
    if (here.below(4) == 1) twite_outcome_set_copy(outcome, sound_handle<twite_outcome>(here));
    return here.below(32) == 31;
  };
  const auto reset = [](uint32_t /*seed*/, twite_outcome* outcome, void* /*state*/) -> int32_t {
    const float seen[] = {0, 1, 2};
    return twite_outcome_set_running(outcome, 0, seen, std::size(seen));
  };
  const auto [agent, steps, options] =
      any_arguments<twite_agent*, int64_t, const twite_learn_options*>(world);
  succeeded(twite_agent_learn(agent, reset, step, &world, std::min<int64_t>(steps, 30), options));
}

void add_fitting_inputs(World& world) {
  twite_tensors* inputs = fitting_inputs(world);
  world.handles<twite_tensors>().push_back(inputs);
}

// By a hash of their names, so that a saved input keeps its meaning as functions are added.
std::map<uint32_t, Call> all_calls() {
  std::map<std::string_view, Call> calls;
#define TWITE_FUNCTION(name) calls[#name] = call_of(name);
#include "functions.inc"
#undef TWITE_FUNCTION
  calls.at("twite_model_load_fd") = load_descriptor;
  calls.at("twite_model_load_pair_fd") = load_descriptor;
  calls.at("twite_image_converter_get_shape") = get_shape;
  calls.at("twite_image_converter_map_points") = map_points;
  calls.at("twite_agent_options_set_update_count") = set_update_count;
  calls.at("twite_agent_learn") = learn;
  calls.at("twite_set_log_level") = [](World& world) {
    twite_set_log_callback([](twite_log_level, const char* message, void*) { touch(message, 1); },
                           nullptr);
    succeeded(twite_set_log_level(any_value<twite_log_level>(world)));
  };
  calls.at("twite_set_log_callback") = calls.at("twite_set_log_level");
  calls["add_fitting_inputs"] = add_fitting_inputs;
  set_makers();

  std::map<uint32_t, Call> by_hash;
  for (const auto& [name, call] : calls) {
    uint32_t hash = 0;
    for (const char letter : name) hash = (hash + static_cast<uint8_t>(letter)) * 2654435761U;
    by_hash[hash] = call;
  }
  return by_hash;
}

}  // namespace

void make_calls(std::string_view input) {
  static const std::map<uint32_t, Call> calls = all_calls();
  const std::filesystem::path before = std::filesystem::current_path();
  std::filesystem::current_path(
      std::filesystem::path(write_lone_file("model.onnx", model_file(0))).parent_path());
  {
    World world(input);
    for (int count = 0; count < 64 && world.bytes.remaining_bytes() > 0; ++count) {
      const auto found = calls.lower_bound(uint32_t{world.bytes.ConsumeIntegral<uint16_t>()} << 16);
      (found == calls.end() ? calls.begin() : found)->second(world);
    }
  }
  std::filesystem::current_path(before);
}

}  // namespace twite::fuzz
