// Loading and running a model. Part of <twite/twite.hpp>.
#ifndef TWITE_CPP_MODEL_HPP
#define TWITE_CPP_MODEL_HPP

#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "../c/data_files.h"
#include "../c/model.h"
#include "../c/pairs.h"
#include "descriptions.hpp"
#include "export.hpp"

namespace twite {
inline namespace v1 {

// ---- Options -----------------------------------------------------------------------------------

enum class Backend : twite_backend {
  kCpu = TWITE_BACKEND_CPU,
  kReference = TWITE_BACKEND_REFERENCE,
  kVulkan = TWITE_BACKEND_VULKAN,
  kNnapi = TWITE_BACKEND_NNAPI,
  kAuto = TWITE_BACKEND_AUTO,
};

enum class Precision : twite_precision {
  kF32 = TWITE_PRECISION_F32,
  kF16 = TWITE_PRECISION_F16,
  kBf16 = TWITE_PRECISION_BF16,
};

inline Backend backend_from_name(const std::string& name) {
  twite_backend backend = TWITE_BACKEND_CPU;
  detail::check(twite_backend_from_name(detail::c_string(name), &backend));
  return static_cast<Backend>(backend);
}

inline Precision precision_from_name(const std::string& name) {
  twite_precision precision = TWITE_PRECISION_F32;
  detail::check(twite_precision_from_name(detail::c_string(name), &precision));
  return static_cast<Precision>(precision);
}

// A file of external weights that a model asks for. See twite_data_resolver.
class DataFile {
 public:
  explicit DataFile(twite_data_file* file) : file_(file) {}

  void set_fd(int fd, int64_t offset = 0, int64_t length = -1) {
    detail::check(twite_data_file_set_fd(file_, fd, offset, length));
  }
  void set_memory(const void* data, size_t bytes) {
    detail::check(twite_data_file_set_memory(file_, data, bytes));
  }

 private:
  twite_data_file* file_;
};

struct Options {
  int threads = 0;  // 0 means one for each big core.
  Backend backend = Backend::kCpu;
  Precision precision = Precision::kF32;
  bool strict = false;      // Work that the backend cannot do is an error.
  bool lazy = false;        // Read only the description, which opens a model that cannot run.
  std::string data_folder;  // Where external weights are, if not beside the model.
  std::vector<std::string> disable_optimizations;
  const CancelToken* cancel_token = nullptr;  // Governs the load only.
  std::optional<uint64_t> seed;               // Makes random operators repeatable.
  std::string name;                           // What messages call the model.
  // Finds external weights that are in no folder. What it throws comes out of the load.
  std::function<void(const std::string& name, DataFile& file)> data_resolver;
  std::string signature;  // A TFLite signature or a .pte method, or "" for the default.
  std::string device;     // A name from devices(), or a part of one. "" for the backend's best.
  std::optional<std::string> cache_folder;  // For accelerators. "" for none.
  std::optional<double> driver_timeout;     // In seconds.
};

namespace detail {

// Carries a resolver through the C interface, and its exception around it.
struct ResolverRelay {
  const Options* options;
  std::exception_ptr failure;

  static int32_t call(const char* name, twite_data_file* handle, void* user_data) noexcept {
    auto& relay = *static_cast<ResolverRelay*>(user_data);
    try {
      DataFile file(handle);
      relay.options->data_resolver(name, file);
      return 0;
    } catch (...) {
      relay.failure = std::current_exception();
      return 1;
    }
  }
};

inline Owned<twite_options> make_options(const Options& options) {
  Owned<twite_options> owned = create(twite_options_create, twite_options_destroy);
  twite_options* made = owned.get();
  check(twite_options_set_threads(made, options.threads));
  check(twite_options_set_backend(made, static_cast<twite_backend>(options.backend)));
  check(twite_options_set_precision(made, static_cast<twite_precision>(options.precision)));
  check(twite_options_set_strict(made, options.strict ? 1 : 0));
  check(twite_options_set_lazy(made, options.lazy ? 1 : 0));
  if (!options.data_folder.empty()) {
    check(twite_options_set_data_folder(made, c_string(options.data_folder)));
  }
  for (const std::string& name : options.disable_optimizations) {
    check(twite_options_disable_optimization(made, c_string(name)));
  }
  check(twite_options_set_name(made, c_string(options.name)));
  check(twite_options_set_signature(made, c_string(options.signature)));
  check(twite_options_set_device(made, c_string(options.device)));
  if (options.cache_folder) {
    check(twite_options_set_cache_folder(made, c_string(*options.cache_folder)));
  }
  if (options.driver_timeout) {
    check(twite_options_set_driver_timeout(made, *options.driver_timeout));
  }
  if (options.seed) check(twite_options_set_seed(made, *options.seed));
  if (options.cancel_token) {
    check(twite_options_set_cancel_token(made, options.cancel_token->handle()));
  }
  return owned;
}

}  // namespace detail

// ---- State -------------------------------------------------------------------------------------

// An input, and the output of each call that becomes its value in the next.
struct StatePair {
  std::string input, output;
};

// What a model carries from one call to the next. See twite_state.
class State {
 public:
  const std::vector<Spec>& specs() const { return specs_; }
  void reset() { detail::check(twite_state_reset(handle())); }

  // Copies of one of its tensors, or of all.
  Tensors get(const std::string& name) const {
    Tensors tensors;
    detail::check(twite_state_get(handle(), detail::c_string(name), tensors.handle()));
    return tensors;
  }
  Tensors get() const {
    Tensors tensors;
    for (const Spec& spec : specs_) {
      detail::check(twite_state_get(handle(), spec.name.c_str(), tensors.handle()));
    }
    return tensors;
  }
  void set(const Tensors& tensors) { detail::check(twite_state_set(handle(), tensors.handle())); }

  twite_state* handle() const { return handle_.get(); }

 private:
  friend class Model;
  explicit State(twite_state* state) : handle_(state, twite_state_destroy) {
    const twite_spec* const* specs = nullptr;
    size_t count = 0;
    detail::check(twite_state_get_specs(state, &specs, &count));
    specs_ = detail::copy_specs(specs, count);
  }

  detail::Owned<twite_state> handle_;
  std::vector<Spec> specs_;
};

// For many runs with one token or state, since setting them up once keeps a run free of allocation.
class RunOptions {
 public:
  RunOptions& set_cancel_token(const CancelToken& token) {
    detail::check(twite_run_options_set_cancel_token(handle(), token.handle()));
    return *this;
  }
  // The state must outlive the runs.
  RunOptions& set_state(State& state) {
    detail::check(twite_run_options_set_state(handle(), state.handle()));
    return *this;
  }

  twite_run_options* handle() const { return handle_.get(); }

 private:
  detail::Owned<twite_run_options> handle_ =
      detail::create(twite_run_options_create, twite_run_options_destroy);
};

// ---- Models ------------------------------------------------------------------------------------

// Safe to use from many threads at once.
class Model {
 public:
  static Model load(const std::string& path, const Options& options = {}) {
    return open(twite_model_load, options, detail::c_string(path));
  }
  // Copies `data`.
  static Model load_memory(const void* data, size_t bytes, const Options& options = {}) {
    return open(twite_model_load_memory, options, data, bytes);
  }
  // Does not copy: `data` must outlive the model, unchanged.
  static Model load_lent_memory(const void* data, size_t bytes, const Options& options = {}) {
    return open(twite_model_load_lent_memory, options, data, bytes);
  }
  // A `length` of -1 means up to the end. The caller may close `fd` afterwards.
  static Model load_fd(int fd, int64_t offset, int64_t length, const Options& options = {}) {
    return open(twite_model_load_fd, options, fd, offset, length);
  }

  // The same four for a Caffe2 model's init net and predict net, in either order.
  static Model load_pair(const std::string& first, const std::string& second,
                         const Options& options = {}) {
    return open(twite_model_load_pair, options, detail::c_string(first), detail::c_string(second));
  }
  static Model load_pair_memory(const void* first, size_t first_bytes, const void* second,
                                size_t second_bytes, const Options& options = {}) {
    return open(twite_model_load_pair_memory, options, first, first_bytes, second, second_bytes);
  }
  static Model load_pair_lent_memory(const void* first, size_t first_bytes, const void* second,
                                     size_t second_bytes, const Options& options = {}) {
    return open(twite_model_load_pair_lent_memory, options, first, first_bytes, second,
                second_bytes);
  }
  static Model load_pair_fd(int first_fd, int64_t first_offset, int64_t first_length, int second_fd,
                            int64_t second_offset, int64_t second_length,
                            const Options& options = {}) {
    return open(twite_model_load_pair_fd, options, first_fd, first_offset, first_length, second_fd,
                second_offset, second_length);
  }

  // Takes over a model that the C interface made.
  static Model adopt(twite_model* model) { return Model(model); }

  const ModelInfo& info() const { return info_; }
  const std::vector<Spec>& inputs() const { return info_.inputs; }
  const std::vector<Spec>& outputs() const { return info_.outputs; }

  // The bytes of one of info().attached_files.
  std::string read_attached_file(const std::string& name) const {
    uint64_t size = 0;
    for (auto file = info_.attached_files.rbegin(); file != info_.attached_files.rend(); ++file) {
      if (file->name == name) size = file->bytes;
    }
    std::string bytes(static_cast<size_t>(size), '\0');
    detail::check(twite_model_read_attached_file(handle(), detail::c_string(name), bytes.data(),
                                                 bytes.size()));
    return bytes;
  }

  Tensors run(const Tensors& given) const {
    Tensors results;
    run(given, results);
    return results;
  }
  // Reuses the memory in `results`, so that a repeated call allocates nothing.
  void run(const Tensors& given, Tensors& results) const {
    detail::check(twite_model_run(handle(), given.handle(), results.handle(), nullptr));
  }
  void run(const Tensors& given, Tensors& results, const RunOptions& options) const {
    detail::check(twite_model_run(handle(), given.handle(), results.handle(), options.handle()));
  }

  // It holds the caches, the model's own state and these pairs.
  State new_state(const std::vector<StatePair>& pairs = {}) const {
    std::vector<const char*> taken;
    std::vector<const char*> given;
    for (const StatePair& pair : pairs) {
      taken.push_back(detail::c_string(pair.input));
      given.push_back(detail::c_string(pair.output));
    }
    twite_state* state = nullptr;
    detail::check(twite_state_create(handle(), taken.data(), given.data(), pairs.size(), &state));
    return State(state);
  }
  Tensors run(const Tensors& given, State& state) const {
    Tensors results;
    run(given, results, state);
    return results;
  }
  void run(const Tensors& given, Tensors& results, State& state) const {
    run(given, results, RunOptions().set_state(state));
  }

  // Runs once, and times each step.
  Report profile(const Tensors& given, Tensors& results, const CancelToken* cancel_token = nullptr,
                 State* state = nullptr) const {
    const auto report = detail::create(twite_report_create, twite_report_destroy);
    RunOptions options;
    if (cancel_token) options.set_cancel_token(*cancel_token);
    if (state) options.set_state(*state);
    detail::check(twite_run_options_set_profile(options.handle(), report.get()));
    run(given, results, options);
    return detail::copy_report(report.get());
  }

  // Which backend runs which step.
  Report placement() const {
    const auto report = detail::create(twite_report_create, twite_report_destroy);
    detail::check(twite_model_get_placement(handle(), report.get()));
    return detail::copy_report(report.get());
  }

  // Waits until `auto` has chosen, which it starts to do after the first run.
  void await_backend(const CancelToken* cancel_token = nullptr) const {
    detail::check(
        twite_model_await_backend(handle(), cancel_token ? cancel_token->handle() : nullptr));
  }

  // Writes it as ONNX.
  void export_to(const std::string& path, const ExportOptions& options = {}) const {
    detail::check(twite_model_export_with_options(handle(), detail::c_string(path),
                                                  detail::make_options(options).get()));
  }

  twite_model* handle() const { return handle_.get(); }

 private:
  explicit Model(twite_model* model)
      : handle_(model, twite_model_destroy), info_(detail::copy_info(model)) {}

  template <typename Load, typename... Source>
  static Model open(Load load_from, const Options& options, Source... source) {
    twite_model* model = nullptr;
    const auto made = detail::make_options(options);
    detail::ResolverRelay relay{&options, nullptr};
    if (options.data_resolver) {
      detail::check(
          twite_options_set_data_resolver(made.get(), detail::ResolverRelay::call, &relay));
    }
    const twite_status status = load_from(source..., made.get(), &model);
    if (relay.failure) std::rethrow_exception(relay.failure);
    detail::check(status);
    return Model(model);
  }

  detail::Owned<twite_model> handle_;
  ModelInfo info_;
};

// Describes a model without compiling it, even one that Twite cannot run.
inline ModelInfo inspect(const std::string& path) {
  Options options;
  options.lazy = true;
  return Model::load(path, options).info();
}

inline std::vector<std::string> supported_operators(const std::string& format) {
  const char* const* names = nullptr;
  size_t count = 0;
  detail::check(twite_get_supported_operators(detail::c_string(format), &names, &count));
  return {names, names + count};
}

}  // namespace v1
}  // namespace twite

#endif  // TWITE_CPP_MODEL_HPP
