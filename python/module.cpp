// twite._native: the calls that must be in C++. It deals in tuples, bytes and ready arrays; the
// Python files beside it check arguments, convert inputs and give the results their classes.

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include <condition_variable>
#include <cstring>
#include <exception>
#include <list>
#include <mutex>

#include "twite/twite.hpp"

namespace nb = nanobind;

extern "C" void take_gil(PyThreadState* thread);  // In take_gil.c.

namespace {

// ---- The GIL -----------------------------------------------------------------------------------

template <typename Work>
void without_gil(const Work& work) {
  std::exception_ptr failure;
  PyThreadState* thread = PyEval_SaveThread();
  try {
    work();
  } catch (...) {
    failure = std::current_exception();
  }
  take_gil(thread);
  if (failure) std::rethrow_exception(failure);
}

// ---- Text --------------------------------------------------------------------------------------

nb::object checked(PyObject* object) {
  if (!object) throw nb::python_error();
  return nb::steal(object);
}

// A file's names need not be UTF-8. Their stray bytes become surrogates, and so find their way
// back.
nb::object to_name(const char* name) {
  const auto size = static_cast<Py_ssize_t>(std::strlen(name));
  return checked(PyUnicode_DecodeUTF8(name, size, "surrogateescape"));
}

std::string from_name(nb::handle name) {
  const nb::object encoded =
      checked(PyUnicode_AsEncodedString(name.ptr(), "utf-8", "surrogateescape"));
  const auto bytes = nb::borrow<nb::bytes>(encoded);
  return {bytes.c_str(), bytes.size()};
}

// For text that is only ever shown.
nb::object to_text(const std::string& text) {
  const auto size = static_cast<Py_ssize_t>(text.size());
  return checked(PyUnicode_DecodeUTF8(text.data(), size, "backslashreplace"));
}

nb::object to_optional_text(const std::optional<std::string>& text) {
  return text ? to_text(*text) : nb::none();
}

void raise_error(const char* status, const char* message) {
  const nb::object type = nb::module_::import_("twite._errors").attr("BY_STATUS")[status];
  PyErr_SetObject(type.ptr(), to_text(message).ptr());
}

void translate_error(const std::exception_ptr& failure, void* /*unused*/) {
  try {
    std::rethrow_exception(failure);
  } catch (const twite::Error& error) {
    raise_error(twite::name_of(error.code()), error.what());
  } catch (const std::bad_alloc&) {
    raise_error(twite::name_of(twite::Status::kOutOfMemory), "out of memory");
  }
}

// ---- Descriptions, in the field order of the classes in _descriptions.py -----------------------

template <typename Items, typename Convert>
nb::tuple to_tuple(const Items& items, const Convert& convert) {
  nb::list list;
  for (const auto& item : items) list.append(convert(item));
  return nb::tuple(list);
}

nb::object describe_value(const twite::FixedValue& value) {
  if (const auto* flag = std::get_if<bool>(&value)) return nb::cast(*flag);
  if (const auto* integer = std::get_if<int64_t>(&value)) return nb::cast(*integer);
  if (const auto* number = std::get_if<double>(&value)) return nb::cast(*number);
  if (const auto* text = std::get_if<std::string>(&value)) return to_name(text->c_str());
  return nb::none();
}

nb::tuple describe_spec(const twite::Spec& spec) {
  nb::list sizes;
  nb::dict ranges;
  for (size_t axis = 0; axis < spec.shape.size(); ++axis) {
    if (spec.shape[axis] >= 0) {
      sizes.append(spec.shape[axis]);
      continue;
    }
    const nb::object name = to_text(spec.size_names[axis]);
    sizes.append(name);
    const int64_t least = spec.min_sizes[axis];
    const int64_t most = spec.max_sizes[axis];
    if (least == 0 && most == INT64_MAX) continue;
    ranges[name] = nb::make_tuple(least, most == INT64_MAX ? nb::none() : nb::cast(most));
  }
  nb::object shape = nb::none();
  if (spec.has_shape) shape = nb::tuple(sizes);
  return nb::make_tuple(to_name(spec.name.c_str()), twite::name_of(spec.dtype), shape,
                        spec.optional, ranges, spec.fixed.has_value(),
                        describe_value(spec.fixed.value_or(twite::FixedValue())));
}

nb::tuple describe_model(const twite::ModelInfo& info) {
  const auto describe_operator = [](const twite::OperatorUse& use) {
    return nb::make_tuple(to_text(use.name), use.count, to_optional_text(use.unsupported));
  };
  nb::dict metadata;
  for (const auto& [key, value] : info.metadata) metadata[to_text(key)] = to_text(value);
  return nb::make_tuple(to_text(info.format), to_text(info.format_version), to_text(info.producer),
                        to_tuple(info.inputs, describe_spec), to_tuple(info.outputs, describe_spec),
                        to_tuple(info.operators, describe_operator), metadata, info.parameter_count,
                        info.parameter_bytes);
}

nb::tuple describe_report(const twite::Report& report) {
  const auto describe_step = [](const twite::Step& step) {
    return nb::make_tuple(to_text(step.name), step.op, step.backend, step.kernel, step.precision,
                          to_optional_text(step.fallback), to_text(step.output), step.seconds,
                          step.multiply_adds);
  };
  return nb::make_tuple(to_tuple(report.steps, describe_step), report.weight_bytes,
                        report.arena_bytes, report.peak_live_bytes, to_text(report.table));
}

// ---- Arrays ------------------------------------------------------------------------------------

// Holds an array's memory in place.
class Buffer {
 public:
  explicit Buffer(nb::handle array) {
    if (PyObject_GetBuffer(array.ptr(), &view_, PyBUF_C_CONTIGUOUS) != 0) throw nb::python_error();
  }
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() { PyBuffer_Release(&view_); }

  const Py_buffer& view() const { return view_; }

 private:
  Py_buffer view_{};
};

// The caller's arrays as the library's inputs. Only an unaligned one is copied.
class Inputs {
 public:
  explicit Inputs(const nb::dict& arrays) {
    for (const auto [name, typed] : arrays) {
      if (!nb::isinstance<nb::tuple>(typed)) {
        add_value(from_name(name), typed);
        continue;
      }
      const auto dtype = static_cast<twite::DType>(nb::cast<twite_dtype>(typed[0]));
      const Py_buffer& view = buffers_.emplace_back(nb::object(typed[1])).view();
      const std::vector<int64_t> shape(view.shape, view.shape + view.ndim);
      const auto bytes = static_cast<size_t>(view.len);
      if (reinterpret_cast<uintptr_t>(view.buf) % static_cast<size_t>(view.itemsize) == 0) {
        tensors_.lend(from_name(name), dtype, shape, view.buf, bytes);
      } else {
        tensors_.set(from_name(name), dtype, shape, view.buf, bytes);
      }
    }
  }

  const twite::Tensors& tensors() const { return tensors_; }

 private:
  void add_value(const std::string& name, nb::handle value) {
    if (value.is_none()) {
      tensors_.set_none(name);
    } else if (nb::isinstance<nb::bool_>(value)) {
      tensors_.set_bool(name, nb::cast<bool>(value));
    } else if (nb::isinstance<nb::int_>(value)) {
      tensors_.set_int(name, nb::cast<int64_t>(value));
    } else if (nb::isinstance<nb::float_>(value)) {
      tensors_.set_float(name, nb::cast<double>(value));
    } else {
      tensors_.set_string(name, from_name(value));
    }
  }

  std::list<Buffer> buffers_;
  twite::Tensors tensors_;
};

// bfloat16, which NumPy lacks, leaves as uint16.
nb::dlpack::dtype array_type(const twite::TensorView& tensor) {
  using Code = nb::dlpack::dtype_code;
  const auto of_kind = [&](Code code) {
    return nb::dlpack::dtype{static_cast<uint8_t>(code),
                             static_cast<uint8_t>(twite::bits_of(tensor.dtype())), 1};
  };
  switch (tensor.dtype()) {
    using enum twite::DType;
    case kFloat16:
    case kFloat32:
    case kFloat64:
      return of_kind(Code::Float);
    case kInt8:
    case kInt16:
    case kInt32:
    case kInt64:
      return of_kind(Code::Int);
    case kUint8:
    case kUint16:
    case kUint32:
    case kUint64:
    case kBfloat16:
      return of_kind(Code::UInt);
    case kBool:
      return of_kind(Code::Bool);
    default:
      throw twite::Error(twite::Status::kUnsupported,
                         std::string("output \"") + tensor.name() + "\" is " +
                             twite::name_of(tensor.dtype()) + ", for which NumPy has no type");
  }
}

// Arrays over the outputs' own memory, which is freed with the last of them.
nb::dict to_arrays(std::unique_ptr<twite::Tensors> owned) {
  const nb::capsule owner(owned.get(),
                          [](void* list) noexcept { delete static_cast<twite::Tensors*>(list); });
  const twite::Tensors& outputs = *owned.release();
  static int64_t nothing = 0;  // An empty tensor may have no address, and an array needs one.
  nb::dict arrays;
  for (const twite::TensorView tensor : outputs) {
    const std::vector<size_t> shape(tensor.shape().begin(), tensor.shape().end());
    void* data = tensor.bytes() > 0 ? tensor.data() : &nothing;
    arrays[to_name(tensor.name())] =
        nb::cast(nb::ndarray<nb::numpy>(data, shape.size(), shape.data(), owner, nullptr,
                                        array_type(tensor)),
                 nb::rv_policy::reference);
  }
  return arrays;
}

// ---- Models ------------------------------------------------------------------------------------

// A model that any thread may close at any time. The C interface forbids starting a call once
// destruction has begun, so the calls in flight are counted here.
class Model {
 public:
  Model(const nb::bytes& source, bool is_path, const twite::Options& options) {
    const char* data = source.c_str();
    const size_t size = source.size();
    if (!is_path) lent_ = source;
    without_gil([&] {
      model_ = is_path ? twite::Model::load({data, size}, options)
                       : twite::Model::load_lent_memory(data, size, options);
    });
  }

  nb::tuple info() {
    twite::ModelInfo info;
    call(std::nullopt, [&](const twite::CancelToken&) { info = model_->info(); });
    return describe_model(info);
  }

  twite::State new_state(const nb::dict& names) {
    std::vector<twite::StatePair> pairs;
    for (const auto [input, output] : names) pairs.push_back({from_name(input), from_name(output)});
    std::optional<twite::State> state;
    call(std::nullopt, [&](const twite::CancelToken&) { state = model_->new_state(pairs); });
    return std::move(state).value();
  }

  nb::dict run(const nb::dict& arrays, twite::State* state, std::optional<double> timeout) {
    const Inputs inputs(arrays);
    auto outputs = std::make_unique<twite::Tensors>();
    call(timeout, [&](const twite::CancelToken& token) {
      twite::RunOptions options;
      if (state) options.set_state(*state);
      model_->run(inputs.tensors(), *outputs, options.set_cancel_token(token));
    });
    return to_arrays(std::move(outputs));
  }

  nb::tuple profile(const nb::dict& arrays, twite::State* state, std::optional<double> timeout) {
    const Inputs inputs(arrays);
    twite::Report report;
    call(timeout, [&](const twite::CancelToken& token) {
      twite::Tensors outputs;
      report = model_->profile(inputs.tensors(), outputs, &token, state);
    });
    return describe_report(report);
  }

  nb::tuple placement() {
    twite::Report report;
    call(std::nullopt, [&](const twite::CancelToken&) { report = model_->placement(); });
    return describe_report(report);
  }

  void close() {
    without_gil([&] {
      std::unique_lock lock(mutex_);
      closed_ = true;
      for (twite::CancelToken* token : calls_) token->cancel();
      call_ended_.wait(lock, [&] { return calls_.empty(); });
      model_.reset();
    });
    lent_.reset();
  }

 private:
  // One call in flight, during which `model_` stays.
  class Call {
   public:
    Call(Model& model, twite::CancelToken& token) : model_(model), token_(&token) {
      const std::lock_guard lock(model_.mutex_);
      if (model_.closed_) {
        throw twite::Error(twite::Status::kInvalidArgument, "the model is closed: load it again");
      }
      model_.calls_.push_back(token_);
    }
    Call(const Call&) = delete;
    Call& operator=(const Call&) = delete;
    ~Call() {
      const std::lock_guard lock(model_.mutex_);
      std::erase(model_.calls_, token_);
      model_.call_ended_.notify_all();
    }

   private:
    Model& model_;
    twite::CancelToken* token_;
  };

  template <typename Work>
  void call(std::optional<double> timeout, const Work& work) {
    without_gil([&] {
      twite::CancelToken token;
      if (timeout) token.set_timeout(*timeout);
      const Call in_flight(*this, token);
      work(token);
    });
  }

  nb::object lent_;  // The bytes that a model from memory reads.
  std::optional<twite::Model> model_;
  std::mutex mutex_;
  std::condition_variable call_ended_;
  std::vector<twite::CancelToken*> calls_;
  bool closed_ = false;
};

void load(Model* self, const nb::bytes& source, bool is_path, bool lazy, int threads,
          const nb::str& backend, const nb::str& precision, bool strict,
          const nb::bytes& data_folder, const nb::list& disable_optimizations,
          std::optional<uint64_t> seed) {
  twite::Options options;
  options.threads = threads;
  options.backend = twite::backend_from_name(from_name(backend));
  options.precision = twite::precision_from_name(from_name(precision));
  options.strict = strict;
  options.lazy = lazy;
  options.seed = seed;
  options.data_folder.assign(data_folder.c_str(), data_folder.size());
  for (const nb::handle name : disable_optimizations) {
    options.disable_optimizations.push_back(from_name(name));
  }
  new (self) Model(source, is_path, options);
}

nb::dict dtype_codes() {
  nb::dict codes;
  for (twite_dtype code = TWITE_DTYPE_FLOAT32; twite_dtype_bits(code) != 0; ++code) {
    if (twite_dtype_bits(code) >= 8) codes[twite_dtype_name(code)] = code;
  }
  return codes;
}

}  // namespace

NB_MODULE(_native, module) {
  // A model that a daemon thread still holds at exit is no leak that a user could act on.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate_error);

  module.def("version", &twite::version);
  module.def("isa", &twite::isa);
  module.def("set_memory_limit", &twite::set_memory_limit);
  module.def("dtype_codes", &dtype_codes);
  module.def("supported_operators", [](const nb::str& format) {
    return to_tuple(twite::supported_operators(from_name(format)), to_text);
  });

  using twite::State;
  nb::class_<State>(module, "State")
      .def("specs", [](const State& state) { return to_tuple(state.specs(), describe_spec); })
      .def("reset", &State::reset)
      .def("get",
           [](const State& state, const nb::str& name) {
             return to_arrays(std::make_unique<twite::Tensors>(state.get(from_name(name))));
           })
      .def("set",
           [](State& state, const nb::dict& arrays) { state.set(Inputs(arrays).tensors()); });

  nb::class_<Model>(module, "Model")
      .def("__init__", &load, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(),
           nb::arg(), nb::arg(), nb::arg(), nb::arg().none())
      .def("info", &Model::info)
      .def("run", &Model::run, nb::arg("arrays"), nb::arg("state").none(),
           nb::arg("timeout").none())
      .def("profile", &Model::profile, nb::arg("arrays"), nb::arg("state").none(),
           nb::arg("timeout").none())
      .def("new_state", &Model::new_state)
      .def("placement", &Model::placement)
      .def("close", &Model::close);
}
