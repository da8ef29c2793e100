// Twite's C++ interface: a header-only layer over twite.h, for C++17 and later.
//
// Objects free what they own, and can be moved but not copied. Every failure throws twite::Error.
// twite.h has the contract of each call, and `handle()` leads back to it.
#ifndef TWITE_TWITE_HPP
#define TWITE_TWITE_HPP

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "twite.h"

namespace twite {
// Keeps these symbols apart from the library's own when it is linked statically.
inline namespace v1 {

// ---- Errors ------------------------------------------------------------------------------------

enum class Status : twite_status {
  kInvalidArgument = TWITE_ERROR_INVALID_ARGUMENT,
  kFile = TWITE_ERROR_FILE,
  kInvalidModel = TWITE_ERROR_INVALID_MODEL,
  kUnsupported = TWITE_ERROR_UNSUPPORTED,
  kInvalidInput = TWITE_ERROR_INVALID_INPUT,
  kOutOfMemory = TWITE_ERROR_OUT_OF_MEMORY,
  kLimitExceeded = TWITE_ERROR_LIMIT_EXCEEDED,
  kCancelled = TWITE_ERROR_CANCELLED,
  kTimedOut = TWITE_ERROR_TIMED_OUT,
  kInternal = TWITE_ERROR_INTERNAL,
  kNotFinite = TWITE_ERROR_NOT_FINITE,
  kInvalidCheckpoint = TWITE_ERROR_INVALID_CHECKPOINT,
};

class Error : public std::runtime_error {
 public:
  Error(Status code, const std::string& message) : std::runtime_error(message), code_(code) {}
  Status code() const noexcept { return code_; }

 private:
  Status code_;
};

// A status as a word, such as "invalid_input".
inline const char* name_of(Status code) {
  return twite_status_name(static_cast<twite_status>(code));
}

namespace detail {

inline void check(twite_status status) {
  if (status != TWITE_OK) throw Error(static_cast<Status>(status), twite_last_error());
}

// C would stop at a NUL, and so open another file or bind another input than the one that was
// named.
inline const char* c_string(const std::string& text) {
  if (text.find('\0') != std::string::npos) {
    throw Error(Status::kInvalidArgument, "a name or a path must not contain a NUL character");
  }
  return text.c_str();
}

template <typename T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

template <typename T>
Owned<T> create(twite_status (*make)(T**), void (*destroy)(T*)) {
  T* handle = nullptr;
  check(make(&handle));
  return Owned<T>(handle, destroy);
}

}  // namespace detail

// ---- The library -------------------------------------------------------------------------------

inline std::string version() { return twite_version(); }

// The instruction set that the cpu backend uses here, such as "avx2" or "neon".
inline std::string isa() {
  const char* name = nullptr;
  detail::check(twite_get_isa(&name));
  return name;
}

// Caps the process's memory for weights, arenas and tensors. 0 restores the default.
inline void set_memory_limit(uint64_t bytes) { detail::check(twite_set_memory_limit(bytes)); }

inline std::vector<std::string> supported_operators(const std::string& format) {
  const char* const* names = nullptr;
  size_t count = 0;
  detail::check(twite_get_supported_operators(detail::c_string(format), &names, &count));
  return {names, names + count};
}

// ---- Tensors -----------------------------------------------------------------------------------

enum class DType : twite_dtype {
  kUnknown = TWITE_DTYPE_UNKNOWN,
  kFloat32 = TWITE_DTYPE_FLOAT32,
  kFloat16 = TWITE_DTYPE_FLOAT16,
  kBfloat16 = TWITE_DTYPE_BFLOAT16,
  kFloat64 = TWITE_DTYPE_FLOAT64,
  kInt8 = TWITE_DTYPE_INT8,
  kUint8 = TWITE_DTYPE_UINT8,
  kInt16 = TWITE_DTYPE_INT16,
  kUint16 = TWITE_DTYPE_UINT16,
  kInt32 = TWITE_DTYPE_INT32,
  kUint32 = TWITE_DTYPE_UINT32,
  kInt64 = TWITE_DTYPE_INT64,
  kUint64 = TWITE_DTYPE_UINT64,
  kBool = TWITE_DTYPE_BOOL,
  kInt4 = TWITE_DTYPE_INT4,
  kUint4 = TWITE_DTYPE_UINT4,
};

// NumPy's name for the type, such as "float32".
inline const char* name_of(DType dtype) {
  return twite_dtype_name(static_cast<twite_dtype>(dtype));
}
inline size_t bits_of(DType dtype) { return twite_dtype_bits(static_cast<twite_dtype>(dtype)); }

// The element type that a C++ type stands for.
template <typename T>
constexpr DType dtype_of() {
  using U = std::remove_cv_t<T>;
  static_assert(std::is_arithmetic_v<U> && !std::is_same_v<U, long double> && sizeof(U) <= 8 &&
                    !std::is_same_v<U, char>,  // Its sign differs between x86 and Arm.
                "not an element type: use the overload that takes a DType");
  constexpr bool kSigned = std::is_signed_v<U>;
  if (std::is_same_v<U, bool>) return DType::kBool;
  if (std::is_floating_point_v<U>) {
    return sizeof(U) == 2 ? DType::kFloat16 : sizeof(U) == 4 ? DType::kFloat32 : DType::kFloat64;
  }
  if (sizeof(U) == 1) return kSigned ? DType::kInt8 : DType::kUint8;
  if (sizeof(U) == 2) return kSigned ? DType::kInt16 : DType::kUint16;
  if (sizeof(U) == 4) return kSigned ? DType::kInt32 : DType::kUint32;
  return kSigned ? DType::kInt64 : DType::kUint64;
}

// A view of someone else's array. In C++20 it converts to std::span.
template <typename T>
class Span {
 public:
  Span() = default;
  Span(T* data, size_t size) : data_(data), size_(size) {}

  T* data() const { return data_; }
  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  T* begin() const { return data_; }
  T* end() const { return data_ + size_; }
  T& operator[](size_t index) const { return data_[index]; }
  std::vector<std::remove_cv_t<T>> to_vector() const { return {begin(), end()}; }

 private:
  T* data_ = nullptr;
  size_t size_ = 0;
};

// A shape as an argument: `{1, 3, 224, 224}`, a vector, or another tensor's. Never keep one.
class ShapeRef : public Span<const int64_t> {
 public:
  ShapeRef(std::initializer_list<int64_t> sizes) : Span(sizes.begin(), sizes.size()) {}
  ShapeRef(const std::vector<int64_t>& sizes) : Span(sizes.data(), sizes.size()) {}
  ShapeRef(Span<const int64_t> sizes) : Span(sizes) {}
};

// A view of one tensor in a list, valid until that list is next changed.
class TensorView {
 public:
  explicit TensorView(const twite_tensor* tensor) : tensor_(tensor) {}

  const char* name() const { return tensor_->name; }
  DType dtype() const { return static_cast<DType>(tensor_->dtype); }
  Span<const int64_t> shape() const { return {tensor_->shape, tensor_->rank}; }
  void* data() const { return tensor_->data; }
  size_t bytes() const { return tensor_->bytes; }

  // The elements, in row-major order. Throws unless they are of type T.
  template <typename T>
  Span<T> values() const {
    if (dtype() != dtype_of<T>()) {
      throw Error(Status::kInvalidArgument, std::string("tensor \"") + name() + "\" holds " +
                                                name_of(dtype()) + ", not " +
                                                name_of(dtype_of<T>()));
    }
    return {static_cast<T*>(data()), bytes() / sizeof(T)};
  }

 private:
  const twite_tensor* tensor_;
};

// Named tensors in the order of their arrival: the inputs or the outputs of a call. The name ""
// stands for the input of a model that has only one.
class Tensors {
 public:
  class Iterator {
   public:
    Iterator(const Tensors* list, size_t index) : list_(list), index_(index) {}
    TensorView operator*() const { return (*list_)[index_]; }
    Iterator& operator++() {
      ++index_;
      return *this;
    }
    bool operator!=(const Iterator& other) const { return index_ != other.index_; }

   private:
    const Tensors* list_;
    size_t index_;
  };

  // Adds a copy of `values`, which is any contiguous container, or replaces the tensor of that
  // name.
  template <typename Container>
  Tensors& set(const std::string& name, const Container& values, ShapeRef shape) {
    using T = std::remove_pointer_t<decltype(values.data())>;
    return set(name, dtype_of<T>(), shape, values.data(), values.size() * sizeof(T));
  }
  Tensors& set(const std::string& name, DType dtype, ShapeRef shape, const void* data,
               size_t bytes) {
    detail::check(twite_tensors_set(handle(), detail::c_string(name),
                                    static_cast<twite_dtype>(dtype), shape.data(), shape.size(),
                                    data, bytes));
    return *this;
  }

  // The same without the copy: the memory must outlive its place in the list. A run reads a lent
  // input, and writes a lent output in place.
  template <typename Container>
  Tensors& lend(const std::string& name, Container& values, ShapeRef shape) {
    using T = std::remove_pointer_t<decltype(values.data())>;
    return lend(name, dtype_of<T>(), shape, values.data(), values.size() * sizeof(T));
  }
  Tensors& lend(const std::string& name, DType dtype, ShapeRef shape, void* data, size_t bytes) {
    detail::check(twite_tensors_lend(handle(), detail::c_string(name),
                                     static_cast<twite_dtype>(dtype), shape.data(), shape.size(),
                                     data, bytes));
    return *this;
  }

  // Plain values, for inputs that were fixed at export.
  Tensors& set_none(const std::string& name) { return put(twite_tensors_set_none, name); }
  Tensors& set_bool(const std::string& name, bool value) {
    return put(twite_tensors_set_bool, name, value ? 1 : 0);
  }
  Tensors& set_int(const std::string& name, int64_t value) {
    return put(twite_tensors_set_int, name, value);
  }
  Tensors& set_float(const std::string& name, double value) {
    return put(twite_tensors_set_float, name, value);
  }
  Tensors& set_string(const std::string& name, const std::string& value) {
    return put(twite_tensors_set_string, name, detail::c_string(value));
  }

  void clear() { detail::check(twite_tensors_clear(handle())); }

  size_t size() const {
    size_t count = 0;
    detail::check(twite_tensors_count(handle(), &count));
    return count;
  }
  TensorView operator[](size_t index) const& {
    const twite_tensor* tensor = nullptr;
    detail::check(twite_tensors_at(handle(), index, &tensor));
    return TensorView(tensor);
  }
  TensorView operator[](const std::string& name) const& {
    const twite_tensor* tensor = nullptr;
    detail::check(twite_tensors_find(handle(), detail::c_string(name), &tensor));
    return TensorView(tensor);
  }
  // `model.run(inputs)[0]` would outlive its list. Give the list a name first.
  template <typename Key>
  TensorView operator[](const Key&) const&& = delete;

  Iterator begin() const { return {this, 0}; }
  Iterator end() const { return {this, size()}; }

  twite_tensors* handle() const { return handle_.get(); }

 private:
  template <typename Set, typename... Value>
  Tensors& put(Set set_value, const std::string& name, Value... value) {
    detail::check(set_value(handle(), detail::c_string(name), value...));
    return *this;
  }

  detail::Owned<twite_tensors> handle_ =
      detail::create(twite_tensors_create, twite_tensors_destroy);
};

// ---- Options -----------------------------------------------------------------------------------

// Stops the loads and runs that were given it. Safe to use from any thread.
class CancelToken {
 public:
  void cancel() { detail::check(twite_cancel_token_cancel(handle())); }
  void set_timeout(double seconds) {
    detail::check(twite_cancel_token_set_timeout(handle(), seconds));
  }

  twite_cancel_token* handle() const { return handle_.get(); }

 private:
  detail::Owned<twite_cancel_token> handle_ =
      detail::create(twite_cancel_token_create, twite_cancel_token_destroy);
};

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
};

// ---- Descriptions: plain values, which outlive their model -------------------------------------

// An argument that was a constant at export. The first kind is Python's None.
using FixedValue = std::variant<std::monostate, bool, int64_t, double, std::string>;

// What a model takes or gives.
struct Spec {
  std::string name;
  DType dtype = DType::kUnknown;
  bool has_shape = false;               // False when not even the rank is known before a run.
  std::vector<int64_t> shape;           // -1 for a size that may change from call to call.
  std::vector<std::string> size_names;  // A name or a formula where `shape` has -1, else "".
  bool optional = false;
  std::vector<int64_t> min_sizes;   // What each axis admits, both ends included.
  std::vector<int64_t> max_sizes;   // INT64_MAX where there is no limit.
  std::optional<FixedValue> fixed;  // With it, there is no type or shape.
};

struct OperatorUse {
  std::string name;
  size_t count = 0;
  std::optional<std::string> unsupported;  // Why Twite cannot run it.
};

struct ModelInfo {
  std::string format, format_version, producer;
  std::vector<Spec> inputs, outputs;
  std::vector<OperatorUse> operators;
  std::vector<std::pair<std::string, std::string>> metadata;
  uint64_t parameter_count = 0;
  uint64_t parameter_bytes = 0;
};

// As twite_step.
struct Step {
  std::string name, op, backend, kernel, precision;
  std::optional<std::string> fallback;
  std::string output;
  double seconds = 0;
  uint64_t multiply_adds = 0;
};

// As twite_report_info.
struct Report {
  std::vector<Step> steps;
  uint64_t weight_bytes = 0;
  uint64_t arena_bytes = 0;
  uint64_t peak_live_bytes = 0;
  std::string table;
};

namespace detail {

inline std::optional<std::string> optional_text(const char* text) {
  return text ? std::optional<std::string>(text) : std::nullopt;
}

inline FixedValue copy_value(const twite_value& value) {
  if (value.kind == TWITE_VALUE_BOOL) return value.integer != 0;
  if (value.kind == TWITE_VALUE_INT) return value.integer;
  if (value.kind == TWITE_VALUE_FLOAT) return value.number;
  if (value.kind == TWITE_VALUE_STRING) return std::string(value.string);
  return {};
}

inline std::vector<Spec> copy_specs(const twite_spec* const* specs, size_t count) {
  std::vector<Spec> copies;
  for (const twite_spec* spec : Span(specs, count)) {
    Spec& copy = copies.emplace_back();
    copy.name = spec->name;
    copy.dtype = static_cast<DType>(spec->dtype);
    copy.has_shape = spec->has_shape != 0;
    copy.optional = spec->optional != 0;
    copy.min_sizes.assign(spec->min_sizes, spec->min_sizes + spec->rank);
    copy.max_sizes.assign(spec->max_sizes, spec->max_sizes + spec->rank);
    if (spec->fixed) copy.fixed = copy_value(*spec->fixed);
    for (size_t axis = 0; axis < spec->rank; ++axis) {
      copy.shape.push_back(spec->shape[axis]);
      copy.size_names.push_back(optional_text(spec->size_names[axis]).value_or(""));
    }
  }
  return copies;
}

inline ModelInfo copy_info(const twite_model* model) {
  const twite_model_info* info = nullptr;
  check(twite_model_get_info(model, &info));
  ModelInfo copy;
  copy.format = info->format;
  copy.format_version = info->format_version;
  copy.producer = info->producer;
  copy.inputs = copy_specs(info->inputs, info->input_count);
  copy.outputs = copy_specs(info->outputs, info->output_count);
  for (const twite_operator_use* use : Span(info->operators, info->operator_count)) {
    copy.operators.push_back({use->name, use->count, optional_text(use->unsupported)});
  }
  for (const twite_metadata_entry* entry : Span(info->metadata, info->metadata_count)) {
    copy.metadata.emplace_back(entry->key, entry->value);
  }
  copy.parameter_count = info->parameter_count;
  copy.parameter_bytes = info->parameter_bytes;
  return copy;
}

inline Report copy_report(const twite_report* report) {
  const twite_report_info* info = nullptr;
  check(twite_report_get_info(report, &info));
  Report copy{{}, info->weight_bytes, info->arena_bytes, info->peak_live_bytes, info->table};
  for (const twite_step* step : Span(info->steps, info->step_count)) {
    copy.steps.push_back({step->name, step->op, step->backend, step->kernel, step->precision,
                          optional_text(step->fallback), step->output, step->seconds,
                          step->multiply_adds});
  }
  return copy;
}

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

  const ModelInfo& info() const { return info_; }
  const std::vector<Spec>& inputs() const { return info_.inputs; }
  const std::vector<Spec>& outputs() const { return info_.outputs; }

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

  twite_model* handle() const { return handle_.get(); }

 private:
  explicit Model(twite_model* model)
      : handle_(model, twite_model_destroy), info_(detail::copy_info(model)) {}

  template <typename Load, typename... Source>
  static Model open(Load load_from, const Options& options, Source... source) {
    twite_model* model = nullptr;
    detail::check(load_from(source..., detail::make_options(options).get(), &model));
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

}  // namespace v1
}  // namespace twite

#endif  // TWITE_TWITE_HPP
